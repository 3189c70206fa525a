/* The bytes of a journal. docs/journal-format.md describes them in prose. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "lib/format/args.h"
#include "lib/format/records.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "journals are little-endian");

#define CT_JOURNAL_VERSION 2
#define CT_JOURNAL_SUFFIX ".ctj"
#define CT_BLOCK_MAGIC 0x4a5443c7U

/* A stream is a sequence of chunks. Each chunk can be decoded without the others. */
#define CT_CHUNK_CAPACITY (65536 - 64)
#define CT_STREAM_DEFINITIONS 0

enum ct_block_type {
    CT_BLOCK_RECORDS,      /* bytes of a chunk, from `offset` on */
    CT_BLOCK_LAST_RECORDS, /* the same, and they end the chunk */
    CT_BLOCK_POLLS,        /* struct ct_poll_run: a run of polls that was open at `offset` */
    CT_BLOCK_CLOCK,        /* struct ct_clock_sample, which also shows that the process was alive */
    CT_BLOCK_LOSS,         /* struct ct_loss. It comes first and is rewritten in place, which a full disk allows */
    CT_BLOCK_CARRIED,      /* these three make a checkpoint: see checkpoint.h */
    CT_BLOCK_RESUME,
    CT_BLOCK_CHECKPOINT,
    CT_BLOCK_STATUS,  /* struct ct_status. It comes second, and is rewritten in place too */
    CT_BLOCK_DEATH,   /* struct ct_death. It comes third, all zeros, and the agent fills it in */
    CT_BLOCK_SUMMARY, /* begins a checkpoint: see checkpoint.h */
};

/* A file is a sequence of blocks. Every version keeps this header, so that any reader can name a newer journal. */
struct ct_block {
    uint32_t magic;
    uint16_t version;
    uint16_t type;
    uint32_t stream;
    uint32_t chunk;
    uint32_t offset;
    uint32_t length; /* of the payload that follows */
    uint32_t payload_check;
    uint32_t header_check; /* of the fields above */
};
_Static_assert(sizeof(struct ct_block) == 32, "part of the format");

struct ct_polls {
    uint64_t count; /* of the run's poll 0 */
    uint64_t ticks; /* spent inside those calls */
    uint64_t end;   /* of the run's last call */
};

/* A block holds only the tallies that are in use. */
struct ct_poll_run {
    struct ct_polls first;
    struct ct_poll_tally further[CT_MAX_POLLS - 1];
};

CT_INLINE uint32_t ct_poll_run_length(const struct ct_poll_run *run)
{
    size_t count = 0;
    while (count < CT_MAX_POLLS - 1 && run->further[count].count != 0)
        count++;
    return (uint32_t)(sizeof run->first + count * sizeof run->further[0]);
}

/* Records are written only this far into a chunk. In a spool, the rest holds the further tallies of an open run. */
#define CT_CHUNK_ROOM (CT_CHUNK_CAPACITY - (CT_MAX_POLLS - 1) * sizeof(struct ct_poll_tally))

struct ct_loss {
    uint64_t records; /* calls and notes that could not be written */
    uint64_t code;    /* the errno value that stopped the writing, or 0 */
};

/* How the writing has gone so far. A block may lack the last field. */
struct ct_status {
    uint64_t blocked_ns;  /* the longest time for which the file system did not answer; 0 if that never mattered */
    uint64_t dropped;     /* calls and notes for which there was no memory meanwhile */
    uint64_t newest_file; /* the number of the newest numbered file, or 0 */
    uint64_t flags;       /* enum ct_status_flag */
    uint64_t keep_bytes;  /* with CT_STATUS_LIMITED: how much of the newest numbered files is to be kept */
};

enum ct_status_flag {
    /* The process may be further than the file or spool with this block shows, or be waiting for the file system. */
    CT_STATUS_BEHIND = 1 << 0,
    CT_STATUS_LEFT_ROOM = 1 << 1, /* the writing stopped to leave room on the disk */
    CT_STATUS_LIMITED = 1 << 2,   /* old numbered files may be deleted, once a checkpoint covers them */
    CT_STATUS_OUTGROWN = 1 << 3,  /* the limit is the journal's share of the disk, and not one that the user gave */
};

/* How a process ended, unless it closed its journal and then exited with 0. */
struct ct_death {
    uint64_t ticks;          /* when the agent saw it gone; 0 if it has not */
    uint32_t status;         /* as waitpid gives it; 0 if the system did not tell */
    uint16_t is_exact;       /* that was within a quarter of a second of its last sign of life */
    uint16_t has_left_first; /* its launcher lost it while the host's other ranks still lived */
};

/* The two lowest bits of a record. Times are ticks since the record before, and start from 0 in each chunk. */
enum ct_tag {
    CT_TAG_LEAVE,  /* 2 bytes: tag, 14 bits of time */
    CT_TAG_TIMED,  /* 3 bytes: tag, slot, 13 bits of time. The slot holds an entry, or a last detail and so a leave */
    CT_TAG_DETAIL, /* 2 bytes: tag, slot */
    CT_TAG_ESCAPE, /* the next two bits are an enum ct_escape */
};

enum ct_escape {
    CT_ESCAPE_SKIP, /* 2 bytes: 12 bits that advance the time in units of 2^13 ticks */
    CT_ESCAPE_TIME, /* 1 byte, then a varint that advances the time */
    CT_ESCAPE_FILL, /* 2 bytes with a slot, a byte with a bit per word that changes, then each one XOR its old value */
    CT_ESCAPE_NOTE, /* 1 byte, then varints: kind, time, number of words, length of text, the words; then the text */
};

#define CT_SLOT_BITS 9
#define CT_SLOT_COUNT (1 << CT_SLOT_BITS)
#define CT_FILL_COPIES CT_SLOT_COUNT /* beside a fill's slot: it starts from the slot that two more bytes name */
#define CT_LEAVE_TIME_BITS 14
#define CT_TIMED_TIME_BITS 13
#define CT_SKIP_BITS 12
#define CT_NOTE_MAX_WORDS 1024
#define CT_NOTE_MAX_TEXT 16384

/* What repeats from call to call is stored once per chunk in a slot, and then named by the slot's number. */
struct ct_slot {
    uint64_t head; /* key (13 bits), number of words in use (3 bits), call site (48 bits) */
    struct ct_words words;
};
_Static_assert(sizeof(struct ct_slot) == 64, "one cache line");

/* Smaller keys are an enum ct_detail. The others are functions, which each journal defines for itself. */
#define CT_KEY_FIRST_FUNCTION 128
#define CT_KEY_LIMIT 8192

CT_INLINE uint64_t ct_slot_head(uint32_t key, unsigned word_count, uint64_t site)
{
    return site << 16 | word_count << 13 | key;
}

CT_INLINE unsigned ct_slot_word_count(const struct ct_slot *slot)
{
    return (unsigned)(slot->head >> 13) & 7;
}

enum ct_record_type {
    CT_RECORD_ENTER,  /* `kind` is the function's key */
    CT_RECORD_DETAIL, /* `kind` is an enum ct_detail; `time` is that of the record before */
    CT_RECORD_LEAVE,  /* `kind` is 0, or the enum ct_detail of a last detail */
    CT_RECORD_NOTE,   /* `kind` is an enum ct_note, or in the definitions an enum ct_definition */
    CT_RECORD_GAP,    /* records are missing here or damaged */
};

/* A decoded record. Its pointers hold until the next one is read. */
struct ct_record {
    enum ct_record_type type;
    uint32_t kind;
    uint64_t time; /* ticks; never falls within a stream */
    uint64_t site; /* ENTER: the return address */
    /* At least CT_WORD_COUNT can be read, and 16 for a note. Those past `word_count` are zero. */
    const uint64_t *words;
    uint32_t word_count;
    uint32_t text_length;
    const char *text; /* any bytes; not ended by NUL */
};

/* Fills in magic, version and both checksums. */
void ct_block_seal(const void *payload, struct ct_block *block);
bool ct_block_header_is_intact(const struct ct_block *block);
bool ct_block_payload_is_intact(const struct ct_block *block, const void *payload);
