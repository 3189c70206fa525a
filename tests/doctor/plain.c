/* Uses no traced library, and shows whether it was run. */
#include <stdio.h>

int main(void)
{
    FILE *proof = fopen("was-run", "we");
    return proof == NULL || fclose(proof) != 0;
}
