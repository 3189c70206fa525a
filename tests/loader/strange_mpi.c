/* An MPI with an ABI of its own, whose barrier calls its own public send. */

int MPI_Init(void)
{
    return 0;
}

/* Returns what it was given, to show that arguments arrive whole. */
int MPI_Send(const char *buffer, int count, long type, int target, int tag, long comm)
{
    return (int)(buffer[0] + count + (type >> 40) + target + tag + (comm >> 40));
}

int MPI_Barrier(long comm)
{
    return MPI_Send("", 0, 0, 0, 0, comm);
}
