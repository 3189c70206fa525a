/* Notes which GPUs the process uses, by the PCI addresses under which an operator and the agent know them. */
#pragma once

/* The GPU of the calling thread's context. */
void ct_devices_note_current(void);

/* The GPU with this number in CUDA. It is looked up later, so a callback of CUPTI may call this. */
void ct_devices_note_later(unsigned device);
