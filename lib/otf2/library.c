#include "lib/otf2/library.h"

#include <otf2/OTF2_Pthread_Locks.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/version.h"

#define CREATOR "commtrace "
#define BYTES_PER_ENTRY 10

static struct {
    pthread_mutex_t first; /* never unlocked: threads that fail later wait for the end */
    void (*give_up)(void *context, const char *cause);
    void *context;
} handler = {.first = PTHREAD_MUTEX_INITIALIZER};

static OTF2_ErrorCode take_error(void *is_fatal, const char *file, uint64_t line, const char *function,
                                 OTF2_ErrorCode code, const char *format, va_list arguments)
{
    (void)file, (void)line, (void)function, (void)format, (void)arguments;
    if (is_fatal && code != OTF2_WARNING && code != OTF2_DEPRECATED) {
        pthread_mutex_lock(&handler.first);
        handler.give_up(handler.context, OTF2_Error_GetDescription(code));
    }
    return code;
}

void ct_otf2_on_error(void (*give_up)(void *context, const char *cause), void *context)
{
    handler.give_up = give_up;
    handler.context = context;
}

OTF2_Reader *ct_otf2_open_reader(const char *anchor)
{
    OTF2_Error_RegisterCallback(take_error, &handler);
    OTF2_Reader *reader = OTF2_Reader_Open(anchor);
    OTF2_Reader_SetSerialCollectiveCallbacks(reader);
    return reader;
}

static OTF2_FlushType always_flush(void *context, OTF2_FileType type, OTF2_LocationRef location, void *caller,
                                   bool final)
{
    (void)context, (void)type, (void)location, (void)caller, (void) final;
    return OTF2_FLUSH;
}

/* Left alone, libotf2 gathers 128 MiB per location. Refusing a second chunk makes it write the first. */
static void *lend_chunk(void *context, OTF2_FileType type, OTF2_LocationRef location, void **chunk, uint64_t size)
{
    (void)context, (void)type, (void)location;
    if (*chunk)
        return NULL;
    *chunk = malloc(size);
    return *chunk;
}

static void take_chunk(void *context, OTF2_FileType type, OTF2_LocationRef location, void **chunk, bool final)
{
    (void)context, (void)type, (void)location, (void) final;
    free(*chunk);
    *chunk = NULL;
}

/* Every location pays for a chunk, so it is no larger than it must be. */
void ct_otf2_size_definitions(OTF2_Archive *archive, size_t longest_list)
{
    uint64_t size = OTF2_CHUNK_SIZE_MIN;
    while (size < OTF2_CHUNK_SIZE_MAX && size < (longest_list + 64) * BYTES_PER_ENTRY)
        size *= 2;
    bool is_primary = false;
    OTF2_Archive_IsPrimary(archive, &is_primary);
    OTF2_Archive_SetDefChunkSize(archive, is_primary ? size : OTF2_UNDEFINED_UINT64);
}

OTF2_Archive *ct_otf2_open(const char *folder, void (*attach)(OTF2_Archive *archive))
{
    static const OTF2_FlushCallbacks flushing = {.otf2_pre_flush = always_flush};
    static const OTF2_MemoryCallbacks memory = {.otf2_allocate = lend_chunk, .otf2_free_all = take_chunk};

    OTF2_Error_RegisterCallback(take_error, &handler);
    OTF2_Archive *archive = OTF2_Archive_Open(folder, "traces", OTF2_FILEMODE_WRITE, OTF2_CHUNK_SIZE_MIN,
                                              OTF2_UNDEFINED_UINT64, OTF2_SUBSTRATE_POSIX, OTF2_COMPRESSION_NONE);
    OTF2_Archive_SetFlushCallbacks(archive, &flushing, NULL);
    OTF2_Archive_SetMemoryCallbacks(archive, &memory, NULL);
    OTF2_Pthread_Archive_SetLockingCallbacks(archive, NULL);
    if (attach)
        attach(archive);
    else
        OTF2_Archive_SetSerialCollectiveCallbacks(archive);
    OTF2_Archive_SetCreator(archive, CREATOR CT_VERSION);
    return archive;
}

bool ct_otf2_is_ours(const char *anchor)
{
    OTF2_Error_RegisterCallback(take_error, NULL);
    OTF2_Reader *reader = OTF2_Reader_Open(anchor);
    if (!reader)
        return false;
    char *creator = NULL;
    OTF2_Reader_GetCreator(reader, &creator);
    bool ours = creator && strncmp(creator, CREATOR, strlen(CREATOR)) == 0;
    free(creator);
    OTF2_Reader_Close(reader);
    return ours;
}
