/* Turns beats into cuts, once the marker is known. */
#pragma once

#include "lib/analysis/steps/cutter.h"
#include "lib/analysis/steps/marker.h"

/* Goes through the sample, and with `has_more` through the rest of the beats. Returns the time that the loop took. */
struct ct_window ct_follower_run(const struct ct_marker *marker, const struct ct_beat *sample, struct ct_beats *beats,
                                 bool has_more, struct ct_cutter *cutter);
