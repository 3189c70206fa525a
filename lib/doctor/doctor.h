/* The checks of `commtrace doctor`. Each prints its findings on standard output as it makes them. */
#pragma once

#include <stdbool.h>

#include "lib/base/compiler.h"

enum ct_grade {
    CT_GRADE_OK,
    CT_GRADE_NOTE,
    CT_GRADE_WARNING, /* a part of the trace would be missing, or may be */
    CT_GRADE_PROBLEM, /* the program would not start, or leave no trace */
    CT_GRADE_COUNT,
};

/* Prints a finding, and what to do about the last one. Warnings and problems always have a remedy. */
void ct_doctor_say(enum ct_grade grade, const char *topic, const char *format, ...) CT_PRINTF(3);
void ct_doctor_advise(const char *format, ...) CT_PRINTF(1);

/* Prints the last line. Returns whether there was no problem. */
bool ct_doctor_conclude(void);

/* Finds a program as a shell would, or else in the working folder. `path` has PATH_MAX bytes. */
bool ct_doctor_find_program(const char *name, char *path);

/* The program and the libraries that it would use. With NULL, the libraries of this environment. */
void ct_doctor_check_program(const char *name);

void ct_doctor_check_settings(void);
void ct_doctor_check_output(void);
void ct_doctor_check_spool(void);
