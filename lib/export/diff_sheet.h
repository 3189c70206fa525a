/* The parts of a diff as people read them: tables whose cells are all text, for the terminal and the page alike. */
#pragma once

#include "lib/table/diff.h"

#define CT_SHEET_WIDTH 16

struct ct_sheet_row {
    char *cells[CT_SHEET_WIDTH]; /* stb_ds strings; NULL where there is nothing to say */
};

/* It must stay where it is. */
struct ct_sheet {
    struct ct_table table;
    struct ct_column columns[CT_SHEET_WIDTH + 1];
    char keys[CT_SHEET_WIDTH][2];
    struct ct_sheet_row *rows;
    size_t width;
    size_t left_out; /* rows that would have been worth showing */
};

/* What was compared. */
void ct_sheet_of_sides(const struct ct_diff *diff, struct ct_sheet *sheet);

/* At most `limit` rows, of those whose effect is at least `least` of a step. */
void ct_sheet_of_changes(const struct ct_diff *diff, const struct ct_diff_table *table, size_t limit, double least,
                         struct ct_sheet *sheet);

void ct_sheet_close(struct ct_sheet *sheet);
