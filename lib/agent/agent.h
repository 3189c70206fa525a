/* The agent: one process for each run, host and user, which looks after the run's recording processes there. The job
 * never depends on it. docs/agent.md describes what it does. */
#pragma once

/* Serves the processes that write to `mailbox`, and returns once the last of them has ended. */
void ct_agent_serve(int mailbox);
