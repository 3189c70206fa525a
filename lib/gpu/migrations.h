/* CUPTI's counters of migrations of managed memory.
 *
 * Turning them off takes CUPTI 2 s, in which it keeps other calls waiting. So they stay on between samples, and also
 * while another client has CUPTI, if that one will not notice. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The program is allocating managed memory. */
void ct_migrations_expect(void);

/* Migrations from now on are wanted. Needs a driver that has started. */
void ct_migrations_begin(void);
void ct_migrations_end(void);

/* To be asked of each record, with its start. */
bool ct_migrations_are_wanted_at(uint64_t time);

/* Another client is about to get CUPTI's records. */
void ct_migrations_step_aside(void);

/* Another client is about to set the counters up for itself. */
void ct_migrations_give_up(void);
