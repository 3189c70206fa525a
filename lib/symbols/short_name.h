/* Names of functions as a programmer would say them. */
#pragma once

#define CT_SHORT_NAME_BYTES 160

/* Demangles a symbol of C++ or Fortran, and leaves out parameters, template arguments and the compiler's suffixes:
 *
 *     _ZNK4Foam3PCG5solveERNS_5FieldIdEE    Foam::PCG::solve
 *     __ocean_MOD_pressure.constprop.0      ocean::pressure */
void ct_short_name(const char *symbol, char name[CT_SHORT_NAME_BYTES]);
