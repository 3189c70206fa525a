#include "lib/otf2/import/reading.h"

_Static_assert(CT_OTF2_PATH_ATTRIBUTE < 64, "a bit for each");

static const char *name_of(size_t attribute)
{
    return attribute == CT_OTF2_PATH_ATTRIBUTE ? CT_OTF2_PATH_ATTRIBUTE_NAME : ct_attributes[attribute].name;
}

void ct_import_name_attributes(struct ct_import_reading *reading)
{
    const struct ct_map *defined = &reading->archive->tables[CT_ARCHIVE_ATTRIBUTES];
    for (size_t i = 0; reading->archive->is_ours && i < defined->capacity; i++) {
        const OTF2_StringRef *name = defined->entries[i].value;
        for (size_t known = 0; name != NULL && known <= CT_OTF2_PATH_ATTRIBUTE; known++)
            if (strcmp(ct_archive_string(reading->archive, *name), name_of(known)) == 0)
                ct_map_put_number(&reading->attributes, defined->entries[i].key, known);
    }
}

static uint64_t number_of(OTF2_Type type, OTF2_AttributeValue value)
{
    if (type == OTF2_TYPE_UINT64 || type == OTF2_TYPE_LOCATION)
        return value.uint64;
    return type == OTF2_TYPE_UINT8 ? value.uint8 : value.uint32;
}

void ct_import_add_attributes(const struct ct_import_reading *reading, const OTF2_AttributeList *list,
                              struct ct_import_attributes *attributes)
{
    uint32_t count = reading->archive->is_ours ? OTF2_AttributeList_GetNumberOfElements(list) : 0;
    for (uint32_t i = 0; i < count; i++) {
        OTF2_AttributeRef ref;
        OTF2_Type type;
        OTF2_AttributeValue value;
        OTF2_AttributeList_GetAttributeByIndex(list, i, &ref, &type, &value);
        uint64_t known = ct_map_get_number(&reading->attributes, (struct ct_key){.low = ref}, UINT64_MAX);
        if (known != UINT64_MAX) {
            attributes->present |= 1ULL << known;
            attributes->values[known] = number_of(type, value);
        }
    }
}
