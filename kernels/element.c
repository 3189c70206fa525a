/* Converts between doubles and every element type, including the short floats that C lacks. */
#include "kernels/element.h"

#include <math.h>
#include <stdint.h>

const char *const ct_element_names[] = {"int8",  "uint8",  "int32",    "uint32", "int64",  "uint64", "half",
                                        "float", "double", "bfloat16", "f8e4m3", "f8e5m2", NULL};
const char *const ct_reduce_op_names[] = {"sum", "prod", "max", "min", "avg", NULL};

static const struct layout {
    size_t size;
    int digits;
    int exponent_bits; /* 0 for an integer */
} layouts[CT_ELEMENT_COUNT] = {
    [CT_ELEMENT_INT8] = {1, 7, 0},     [CT_ELEMENT_UINT8] = {1, 8, 0},  [CT_ELEMENT_INT32] = {4, 31, 0},
    [CT_ELEMENT_UINT32] = {4, 32, 0},  [CT_ELEMENT_INT64] = {8, 63, 0}, [CT_ELEMENT_UINT64] = {8, 64, 0},
    [CT_ELEMENT_HALF] = {2, 11, 5},    [CT_ELEMENT_FLOAT] = {4, 24, 8}, [CT_ELEMENT_DOUBLE] = {8, 53, 11},
    [CT_ELEMENT_BFLOAT16] = {2, 8, 8}, [CT_ELEMENT_F8E4M3] = {1, 4, 4}, [CT_ELEMENT_F8E5M2] = {1, 3, 5},
};

size_t ct_element_size(enum ct_element type)
{
    return layouts[type].size;
}

bool ct_element_is_integer(enum ct_element type)
{
    return layouts[type].exponent_bits == 0;
}

int ct_element_digits(enum ct_element type)
{
    return layouts[type].digits;
}

static int smallest_exponent(const struct layout *layout)
{
    return 2 - (1 << (layout->exponent_bits - 1));
}

static uint64_t encode_float(const struct layout *layout, double value)
{
    int fraction_bits = layout->digits - 1;
    int lowest = smallest_exponent(layout);
    int exponent = value > 0 && ilogb(value) > lowest ? ilogb(value) : lowest;

    /* A normal number's leading one carries into the exponent field, which is therefore stored one short. */
    uint64_t significand = (uint64_t)nearbyint(ldexp(value, fraction_bits - exponent));
    return ((uint64_t)(exponent - lowest) << fraction_bits) + significand;
}

/* Infinities and NaNs come out as large numbers, which no check expects either. */
static double decode_float(const struct layout *layout, uint64_t bits)
{
    int fraction_bits = layout->digits - 1;
    uint64_t one = UINT64_C(1) << fraction_bits;
    int field = (int)((bits >> fraction_bits) & ((1U << layout->exponent_bits) - 1));
    uint64_t significand = (bits & (one - 1)) | (field > 0 ? one : 0);
    int exponent = smallest_exponent(layout) + (field > 0 ? field - 1 : 0);

    double magnitude = ldexp((double)significand, exponent - fraction_bits);
    return bits >> (fraction_bits + layout->exponent_bits) ? -magnitude : magnitude;
}

void ct_element_store(enum ct_element type, double value, void *element)
{
    const struct layout *layout = &layouts[type];
    uint64_t bits = ct_element_is_integer(type) ? (uint64_t)value : encode_float(layout, value);

    /* Every machine that CUDA runs on is little-endian. */
    for (size_t i = 0; i < layout->size; i++)
        ((unsigned char *)element)[i] = (unsigned char)(bits >> (8 * i));
}

double ct_element_load(enum ct_element type, const void *element)
{
    const struct layout *layout = &layouts[type];
    uint64_t bits = 0;
    for (size_t i = 0; i < layout->size; i++)
        bits |= (uint64_t)((const unsigned char *)element)[i] << (8 * i);
    return ct_element_is_integer(type) ? (double)bits : decode_float(layout, bits);
}
