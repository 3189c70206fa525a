#include "lib/base/text.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

/* Control characters, and those that reorder or break the line around them. */
static bool steers_terminal(uint32_t code)
{
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069);
}

/* The length of the harmless character at `text`, or 0. The C library's decoder would depend on the program's locale.
 */
static size_t harmless_length(const uint8_t *text, size_t available)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    if (text[0] < 0x80)
        return steers_terminal(text[0]) ? 0 : 1;
    size_t length = (size_t)__builtin_clz(~((uint32_t)text[0] << 24));
    if (length < 2 || length > 4 || length > available)
        return 0;
    uint32_t code = text[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (text[i] & 0x3fU);
    }
    bool valid = code >= least[length] && code <= 0x10ffff && (code < 0xd800 || code > 0xdfff);
    return valid && !steers_terminal(code) ? length : 0;
}

size_t ct_text_clean(const char *text, size_t length, size_t capacity, char *out)
{
    size_t used = 0;
    for (size_t i = 0; i < length;) {
        size_t size = harmless_length((const uint8_t *)text + i, length - i);
        if (used + (size != 0 ? size : 4) >= capacity)
            break;
        if (size != 0) {
            memcpy(out + used, text + i, size);
            used += size;
            i += size;
        } else {
            used += (size_t)snprintf(out + used, capacity - used, "\\x%02x", (uint8_t)text[i++]);
        }
    }
    out[used] = '\0';
    return used;
}

void ct_text_quote(const char *text, size_t capacity, char *out)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./:,@%";
    if (text[0] != '\0' && text[strspn(text, plain)] == '\0') {
        snprintf(out, capacity, "%s", text);
        return;
    }
    size_t used = 0;
    out[used++] = '\'';
    for (; *text != '\0' && used + sizeof "'\\'''" <= capacity; text++) {
        if (*text == '\'')
            used = (size_t)(stpcpy(out + used, "'\\''") - out);
        else
            out[used++] = *text;
    }
    out[used++] = '\'';
    out[used] = '\0';
}
