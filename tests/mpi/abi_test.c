/* Compares what the wrappers believe of an ABI with the mpi.h and the library that this test is built with. */
#include <mpi.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "interpose/mpi/datatype.h"

static void handles_match(void **state)
{
    (void)state;
#define CT_MPI_CONSTANT(name, open_mpi, mpich, standard, reduction)                                                    \
    assert_true(ct_mpi_is((ct_mpi_handle)MPI_##name, CT_MPI_##name));
#include "interpose/mpi/constants.def"
#undef CT_MPI_CONSTANT
    const size_t sizes[] = {sizeof(MPI_Comm), sizeof(MPI_Datatype), sizeof(MPI_Request), sizeof(MPI_Message),
                            sizeof(MPI_Win),  sizeof(MPI_Group),    sizeof(MPI_Op)};
    for (size_t i = 0; i < CT_LENGTH(sizes); i++)
        assert_int_equal(sizes[i], ct_mpi.layout.handle_size);
    assert_int_equal(sizeof(MPI_File), sizeof(ct_mpi_handle));
    assert_int_equal(ct_mpi_reduction((ct_mpi_handle)MPI_PROD), CT_REDUCTION_PRODUCT);
    assert_int_equal(ct_mpi_reduction((ct_mpi_handle)MPI_OP_NULL), CT_REDUCTION_CUSTOM);
}

static void numbers_match(void **state)
{
    (void)state;
    const struct ct_mpi_layout *layout = &ct_mpi.layout;
    assert_int_equal(ct_mpi_peer(MPI_ANY_SOURCE), CT_PEER_ANY);
    assert_int_equal(ct_mpi_peer(MPI_PROC_NULL), CT_PEER_NONE);
    assert_int_equal(ct_mpi_peer(MPI_ROOT), CT_PEER_THIS_ROOT);
    assert_int_equal(ct_mpi_tag(MPI_ANY_TAG), CT_TAG_ANY);
    assert_true(MPI_UNDEFINED < 0 && MPI_SUCCESS == 0);
    assert_int_equal(layout->in_place, (uintptr_t)MPI_IN_PLACE);
    assert_int_equal(layout->cart, MPI_CART);
    assert_int_equal(layout->graph, MPI_GRAPH);
    assert_int_equal(layout->dist_graph, MPI_DIST_GRAPH);
    assert_int_equal(layout->lock_exclusive, MPI_LOCK_EXCLUSIVE);
    assert_int_equal(layout->error_truncate, MPI_ERR_TRUNCATE);
    assert_int_equal(layout->error_in_status, MPI_ERR_IN_STATUS);
    assert_int_equal(layout->error_pending, MPI_ERR_PENDING);
}

static void statuses_match(void **state)
{
    (void)state;
    const struct ct_mpi_layout *layout = &ct_mpi.layout;
    assert_int_equal(layout->status_size, sizeof(MPI_Status));
    assert_true(sizeof(MPI_Status) <= sizeof(struct ct_mpi_status));
    assert_int_equal(layout->source_offset, offsetof(MPI_Status, MPI_SOURCE));
    assert_int_equal(layout->tag_offset, offsetof(MPI_Status, MPI_TAG));
    assert_int_equal(layout->error_offset, offsetof(MPI_Status, MPI_ERROR));
    assert_int_equal(layout->status_ignore, (uintptr_t)MPI_STATUS_IGNORE);
    assert_int_equal(layout->status_ignore, (uintptr_t)MPI_STATUSES_IGNORE);

    MPI_Status statuses[2] = {0};
    MPI_Status_set_elements_x(statuses, MPI_BYTE, 0x3fedcba98);
    MPI_Status_set_cancelled(statuses, 1);
    assert_int_equal(ct_mpi_status_bytes(statuses), 0x3fedcba98);
}

static void datatypes_are_classed(void **state)
{
    (void)state;
    const struct {
        MPI_Datatype type;
        enum ct_datatype kind;
        uint32_t size;
    } cases[] = {
        {MPI_BYTE, CT_TYPE_BYTE, 1},         {MPI_INT, CT_TYPE_INT32, 4},
        {MPI_LONG_LONG, CT_TYPE_INT64, 8},   {MPI_UNSIGNED_SHORT, CT_TYPE_UINT16, 2},
        {MPI_UINT64_T, CT_TYPE_UINT64, 8},   {MPI_FLOAT, CT_TYPE_FLOAT32, 4},
        {MPI_DOUBLE, CT_TYPE_FLOAT64, 8},    {MPI_DOUBLE_PRECISION, CT_TYPE_FLOAT64, 8},
        {MPI_C_BOOL, CT_TYPE_BOOL, 1},       {MPI_C_DOUBLE_COMPLEX, CT_TYPE_COMPLEX128, 16},
        {MPI_FLOAT_INT, CT_TYPE_DERIVED, 8}, {MPI_DATATYPE_NULL, CT_TYPE_NONE, 0},
    };
    for (size_t i = 0; i < CT_LENGTH(cases); i++) {
        struct ct_args elements = ct_mpi_elements(3, (ct_mpi_handle)cases[i].type);
        assert_int_equal(elements.type, cases[i].kind);
        assert_int_equal(elements.element_size, cases[i].size);
    }

    MPI_Datatype huge;
    MPI_Type_contiguous(1 << 30, MPI_DOUBLE, &huge);
    assert_int_equal(ct_mpi_bytes(ct_mpi_elements(3, (ct_mpi_handle)huge)), 3ULL << 33);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(handles_match),
        cmocka_unit_test(numbers_match),
        cmocka_unit_test(statuses_match),
        cmocka_unit_test(datatypes_are_classed),
    };
    MPI_Init(&argc, &argv);
    int failures = ct_mpi_detect((const void *)MPI_Init) ? cmocka_run_group_tests(tests, NULL, NULL) : 1;
    MPI_Finalize();
    return failures;
}
