/* Our dlsym. The C library picks the scope of RTLD_DEFAULT and RTLD_NEXT by the return address, so a lookup that
 * ct_lookup does not answer must reach it by a jump, with the caller's return address in place. C cannot promise that. */
    .text
    .globl dlsym
    .type dlsym, %function
    .balign 16
dlsym:
    .cfi_startproc
#if defined(__x86_64__)
    endbr64
    movq (%rsp), %rdx
    subq $24, %rsp
    .cfi_adjust_cfa_offset 24
    movq %rdi, (%rsp)
    movq %rsi, 8(%rsp)
    call ct_lookup
    movq (%rsp), %rdi
    movq 8(%rsp), %rsi
    addq $24, %rsp
    .cfi_adjust_cfa_offset -24
    testq %rdx, %rdx
    jz 1f
    jmp *%rdx
1:  ret
#elif defined(__aarch64__)
    hint #34 /* bti c */
    stp x29, x30, [sp, #-32]!
    .cfi_def_cfa_offset 32
    .cfi_offset 29, -32
    .cfi_offset 30, -24
    mov x29, sp
    stp x0, x1, [sp, #16]
    mov x2, x30
    bl ct_lookup
    mov x17, x0
    mov x16, x1
    ldp x0, x1, [sp, #16]
    ldp x29, x30, [sp], #32
    .cfi_restore 29
    .cfi_restore 30
    .cfi_def_cfa_offset 0
    cbz x16, 1f
    br x16
1:  mov x0, x17
    ret
#endif
    .cfi_endproc
    .size dlsym, . - dlsym

/* The linker marks the library as fit for a branch protection only if every object says so in this note. The compiler
 * writes it for C. The code above has its landing pad, and keeps a shadow stack intact. */
#if defined(__CET__)
#define PROPERTY 0xc0000002 /* GNU_PROPERTY_X86_FEATURE_1_AND */
#define FEATURES (__CET__ & 3)
#elif defined(__ARM_FEATURE_BTI_DEFAULT)
#define PROPERTY 0xc0000000 /* GNU_PROPERTY_AARCH64_FEATURE_1_AND */
#define FEATURES 1          /* BTI */
#endif
#if defined(PROPERTY)
    .section .note.gnu.property, "a"
    .balign 8
    .long 4, 16, 5 /* the lengths of the name and of the rest; NT_GNU_PROPERTY_TYPE_0 */
    .asciz "GNU"
    .long PROPERTY, 4, FEATURES, 0
#endif

    .section .note.GNU-stack, "", %progbits
