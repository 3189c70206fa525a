/* Writes the global definitions, each before whatever refers to it. */
#include <stb/stb_ds.h>
#include <stdlib.h>

#include "lib/otf2/definer.h"
#include "lib/otf2/metrics.h"
#include "lib/otf2/paths.h"
#include "lib/otf2/regions.h"

#define TICKS_PER_SECOND 1000000000

static void define_clock(struct ct_otf2_definer *definer)
{
    const struct ct_otf2_conversion *conversion = definer->conversion;
    OTF2_TimeStamp last = 0;
    for (size_t i = 0; i < arrlenu(conversion->locations); i++)
        if (conversion->locations[i].last_time > last)
            last = conversion->locations[i].last_time;
    OTF2_GlobalDefWriter_WriteClockProperties(definer->out, TICKS_PER_SECOND, 0, last + 1,
                                              conversion->info->realtime_ns);
}

static void define_paradigms(struct ct_otf2_definer *definer)
{
    static const struct {
        OTF2_Paradigm paradigm;
        const char *name;
        OTF2_ParadigmClass class;
    } paradigms[] = {
        {OTF2_PARADIGM_MPI, "MPI", OTF2_PARADIGM_CLASS_PROCESS},
        {OTF2_PARADIGM_CUDA, "CUDA", OTF2_PARADIGM_CLASS_ACCELERATOR},
        {OTF2_PARADIGM_SHMEM, "SHMEM", OTF2_PARADIGM_CLASS_PROCESS},
    };
    for (size_t i = 0; i < CT_LENGTH(paradigms); i++)
        OTF2_GlobalDefWriter_WriteParadigm(definer->out, paradigms[i].paradigm,
                                           ct_otf2_define_string(definer, paradigms[i].name), paradigms[i].class);
}

static void define_attributes(struct ct_otf2_definer *definer)
{
    static const struct {
        const char *name, *description;
        OTF2_Type type;
    } attributes[] = {
#define CT_ATTRIBUTE(constant, name, type, description, owner) {name, description, OTF2_TYPE_##type},
#include "lib/attribute/attribute.def"
#undef CT_ATTRIBUTE
        {CT_OTF2_PATH_ATTRIBUTE_NAME, "Id of the call path, whose frames are in a string definition", OTF2_TYPE_UINT64},
    };
    for (uint32_t i = 0; i < CT_LENGTH(attributes); i++) {
        OTF2_StringRef name = ct_otf2_define_string(definer, attributes[i].name);
        OTF2_StringRef description = ct_otf2_define_string(definer, attributes[i].description);
        OTF2_GlobalDefWriter_WriteAttribute(definer->out, i, name, description, attributes[i].type);
    }
}

void ct_otf2_define(struct ct_otf2_conversion *conversion, struct ct_otf2_summary *summary)
{
    struct ct_otf2_definer definer = {conversion, OTF2_Archive_GetGlobalDefWriter(conversion->archive), 0, 0};
    for (uint32_t i = 0; i < ct_otf2_names_count(&conversion->warnings); i++)
        arrput(summary->warnings, strdup(ct_otf2_names_text(&conversion->warnings, i)));
    for (size_t i = 0; i < arrlenu(conversion->locations); i++)
        summary->event_count += conversion->locations[i].event_count;

    define_clock(&definer);
    define_paradigms(&definer);
    ct_otf2_define_system(&definer, summary->warnings);
    ct_otf2_define_regions(&definer);
    ct_otf2_define_comms(&definer);
    ct_otf2_define_metrics(&definer);
    define_attributes(&definer);
}
