#include "lib/stack/python_lines.h"

struct reader {
    struct ct_peek *peek;
    uintptr_t next, end;
    bool has_failed;
};

static bool has_more(const struct reader *reader)
{
    return reader->next < reader->end && !reader->has_failed;
}

static uint8_t next_byte(struct reader *reader)
{
    uint8_t byte = 0;
    reader->has_failed |= !has_more(reader) || !ct_peek(reader->peek, reader->next++, 1, &byte);
    return byte;
}

/* Pairs of bytes: how far the next line's code begins, and the step to that line. */
static int64_t line_of_3_9(struct reader *reader, int64_t line, int64_t offset)
{
    for (int64_t begin = 0; has_more(reader) && (begin += next_byte(reader)) <= offset;)
        line += (int8_t)next_byte(reader);
    return line;
}

/* Pairs of bytes: the length of a stretch of code, and the step to its line. -128 means that it has none. */
static int64_t line_of_3_10(struct reader *reader, int64_t line, int64_t offset)
{
    for (int64_t end = 0; has_more(reader);) {
        end += next_byte(reader);
        int8_t step = (int8_t)next_byte(reader);
        line += step != INT8_MIN ? step : 0;
        if (end > offset)
            return step != INT8_MIN ? line : 0;
    }
    return 0;
}

/* Six bits a byte, lowest first, with bit 6 set in all but the last. The lowest bit of the number is its sign. */
static int64_t next_signed(struct reader *reader)
{
    uint64_t number = 0;
    for (unsigned shift = 0, byte = 0x40; (byte & 0x40) && shift < 36; shift += 6) {
        byte = next_byte(reader);
        number |= (uint64_t)(byte & 0x3f) << shift;
    }
    return number & 1 ? -(int64_t)(number >> 1) : (int64_t)(number >> 1);
}

/* Only the first byte of an entry has its top bit set. It holds a form, and a length in instructions less one. The form
 * gives the step to the line, or says that a number with it follows. The other bytes are columns. */
static int64_t line_of_3_11(struct reader *reader, int64_t line, int64_t offset)
{
    enum {
        SAME_LINE = 10,
        WITH_STEP = 13,
        NO_LINE = 15
    };
    for (int64_t end = 0; has_more(reader);) {
        uint8_t head = next_byte(reader);
        int form = head >> 3 & 15;
        if (!(head & 0x80))
            continue;
        if (form >= SAME_LINE && form != NO_LINE)
            line += form >= WITH_STEP ? next_signed(reader) : form - SAME_LINE;
        end += (int64_t)2 * ((head & 7) + 1);
        if (end > offset)
            return form != NO_LINE ? line : 0;
    }
    return 0;
}

int ct_python_line(struct ct_peek *peek, struct ct_python_line_table table, int64_t offset)
{
    /* A frame that has not begun stands before its first instruction. */
    if (offset < 0)
        return offset >= -2 ? table.first_line : 0;
    struct reader reader = {peek, table.begin, table.end, false};
    int64_t line = table.minor == 9    ? line_of_3_9(&reader, table.first_line, offset)
                   : table.minor == 10 ? line_of_3_10(&reader, table.first_line, offset)
                                       : line_of_3_11(&reader, table.first_line, offset);
    return !reader.has_failed && line > 0 && line <= INT32_MAX ? (int)line : 0;
}
