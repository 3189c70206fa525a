#include "lib/otf2/regions.h"

#include <stb/stb_ds.h>
#include <stdio.h>
#include <stdlib.h>

#include "lib/otf2/library.h"

/* A key is one letter each for kind, library and role, and then the name. */
enum {
    KEY_KIND,
    KEY_LIBRARY,
    KEY_ROLE,
    KEY_NAME
};
#define KEY_ZERO 'A'

static const char *const kind_names[] = {
    [CT_REGION_FUNCTION] = "function", [CT_REGION_RANGE] = "range",   [CT_REGION_KERNEL] = "kernel",
    [CT_REGION_COPY] = "copy",         [CT_REGION_MEMSET] = "memset", [CT_REGION_MIGRATION] = "migration",
    [CT_REGION_TRACER] = "tracer",
};

/* OTF2 3.0 has no paradigm for NCCL or cuBLAS. */
static const OTF2_Paradigm paradigms[CT_LIBRARY_COUNT] = {
    [CT_LIBRARY_MPI] = OTF2_PARADIGM_MPI,
    [CT_LIBRARY_NCCL] = OTF2_PARADIGM_CUDA,
    [CT_LIBRARY_CUBLAS] = OTF2_PARADIGM_CUDA,
    [CT_LIBRARY_NVSHMEM] = OTF2_PARADIGM_SHMEM,
    [CT_LIBRARY_CUDA] = OTF2_PARADIGM_CUDA,
    [CT_LIBRARY_NVTX] = OTF2_PARADIGM_USER,
    [CT_LIBRARY_TRACER] = OTF2_PARADIGM_MEASUREMENT_SYSTEM,
};

static OTF2_RegionRole function_role(enum ct_op op)
{
    switch (op) {
    case CT_OP_BARRIER:
        return OTF2_REGION_ROLE_BARRIER;
    case CT_OP_BROADCAST:
    case CT_OP_SCATTER:
        return OTF2_REGION_ROLE_COLL_ONE2ALL;
    case CT_OP_GATHER:
    case CT_OP_REDUCE:
        return OTF2_REGION_ROLE_COLL_ALL2ONE;
    case CT_OP_ALL_GATHER:
    case CT_OP_ALL_TO_ALL:
    case CT_OP_ALL_REDUCE:
    case CT_OP_REDUCE_SCATTER:
        return OTF2_REGION_ROLE_COLL_ALL2ALL;
    case CT_OP_FILE_READ:
    case CT_OP_FILE_WRITE:
        return OTF2_REGION_ROLE_FILE_IO;
    case CT_OP_ALLOCATE:
        return OTF2_REGION_ROLE_ALLOCATE;
    case CT_OP_FREE:
        return OTF2_REGION_ROLE_DEALLOCATE;
    case CT_OP_COPY:
        return OTF2_REGION_ROLE_DATA_TRANSFER;
    default:
        break;
    }
    switch (ct_op_class(op)) {
    case CT_CLASS_POINT:
        return OTF2_REGION_ROLE_POINT2POINT;
    case CT_CLASS_OBJECT:
    case CT_CLASS_COLLECTIVE:
        return OTF2_REGION_ROLE_COLL_OTHER;
    case CT_CLASS_RMA:
    case CT_CLASS_RMA_SYNC:
        return OTF2_REGION_ROLE_RMA;
    case CT_CLASS_IO:
        return OTF2_REGION_ROLE_FILE_IO_METADATA;
    default:
        return OTF2_REGION_ROLE_FUNCTION;
    }
}

static OTF2_RegionRole role(const struct ct_region *region)
{
    switch (region->kind) {
    case CT_REGION_FUNCTION:
        return function_role(region->op);
    case CT_REGION_RANGE:
        return OTF2_REGION_ROLE_CODE;
    case CT_REGION_KERNEL:
        return OTF2_REGION_ROLE_FUNCTION;
    case CT_REGION_TRACER:
        return OTF2_REGION_ROLE_ARTIFICIAL;
    default:
        return OTF2_REGION_ROLE_DATA_TRANSFER;
    }
}

char *ct_otf2_region_key(const struct ct_region *region)
{
    unsigned library = region->library < CT_LIBRARY_COUNT ? region->library : CT_LIBRARY_TRACER;
    char *key;
    if (asprintf(&key, "%c%c%c%s", KEY_ZERO + region->kind, KEY_ZERO + library, KEY_ZERO + role(region), region->name) <
        0)
        abort();
    return key;
}

/* As in Score-P, the place of the source file holds the library. A group per library serves to colour by. */
void ct_otf2_define_regions(struct ct_otf2_definer *definer)
{
    const struct ct_otf2_names *regions = &definer->conversion->regions;
    uint64_t *members[CT_LIBRARY_COUNT] = {0};
    for (uint32_t i = 0; i < ct_otf2_names_count(regions); i++) {
        const char *key = ct_otf2_names_text(regions, i);
        unsigned library = (unsigned)(key[KEY_LIBRARY] - KEY_ZERO);
        OTF2_StringRef name = ct_otf2_define_string(definer, key + KEY_NAME);
        OTF2_StringRef kind = ct_otf2_define_string(definer, kind_names[key[KEY_KIND] - KEY_ZERO]);
        OTF2_StringRef file = ct_otf2_define_string(definer, ct_library_name(library));
        OTF2_GlobalDefWriter_WriteRegion(definer->out, i, name, name, kind, (OTF2_RegionRole)(key[KEY_ROLE] - KEY_ZERO),
                                         paradigms[library], OTF2_REGION_FLAG_NONE, file, 0, 0);
        arrput(members[library], i);
    }
    for (unsigned library = 0; library < CT_LIBRARY_COUNT; library++) {
        if (members[library] && arrlenu(members[library]) <= CT_OTF2_LONGEST_LIST)
            ct_otf2_define_group(definer, ct_library_name(library), OTF2_GROUP_TYPE_REGIONS, paradigms[library],
                                 members[library]);
        arrfree(members[library]);
    }
}
