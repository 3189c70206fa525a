/* A library with one of NCCL's functions, which tells the copies of it apart. */

int ncclGroupStart(void)
{
    return COPY;
}

int copy_number(void)
{
    return COPY;
}
