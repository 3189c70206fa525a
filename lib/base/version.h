/* The release. The packages read it from here. */
#pragma once

#define CT_VERSION "0.2.0"
