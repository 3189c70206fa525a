/* The agent, as a recording process sees it. */
#pragma once

/* Puts this process under the care of its run's agent on this host, and starts one if there is none. `program` is the
 * path of commtrace, or its bare name, and `name` that of the journal. It says nothing if that fails, since the job
 * does not depend on the agent. */
void ct_agent_enlist(const char *program, const char *folder, const char *name);
