/* Stands in for a Python that is newer than the tracer. */
__attribute__((visibility("default"))) const char *Py_GetVersion(void)
{
    return "3.99.0 (main)";
}
