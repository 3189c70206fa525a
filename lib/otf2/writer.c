/* Gives regions and strings their numbers. */
#include "lib/otf2/writer.h"

#include <stdlib.h>

#include "lib/otf2/regions.h"

OTF2_RegionRef ct_otf2_add_region(struct ct_otf2_writer *writer, const struct ct_region *region)
{
    while (arrlenu(writer->regions) <= region->index)
        arrput(writer->regions, OTF2_UNDEFINED_REGION);
    char *key = ct_otf2_region_key(region);
    pthread_mutex_lock(&writer->conversion->lock);
    writer->regions[region->index] = ct_otf2_names_add(&writer->conversion->regions, key);
    pthread_mutex_unlock(&writer->conversion->lock);
    free(key);
    return writer->regions[region->index];
}

OTF2_StringRef ct_otf2_string(struct ct_otf2_writer *writer, const char *text)
{
    struct ct_key key = ct_key_of(text, strlen(text), 0);
    OTF2_StringRef string = ct_map_get_number(&writer->strings, key, OTF2_UNDEFINED_STRING);
    if (string != OTF2_UNDEFINED_STRING)
        return string;
    pthread_mutex_lock(&writer->conversion->lock);
    string = ct_otf2_names_add(&writer->conversion->strings, text);
    pthread_mutex_unlock(&writer->conversion->lock);
    ct_map_put_number(&writer->strings, key, string);
    return string;
}
