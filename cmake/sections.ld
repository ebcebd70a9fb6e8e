/* Each inline function comes in a section of its own, and their headers would be a third of the static library. */
SECTIONS {
  /* The C functions are the roots. Keeping all that is exported would keep unused templates of the standard library. */
  .text : { KEEP(*(.text.wootz_*)) *(.text .text.*) }
  .rodata : { *(.rodata .rodata._Z*) }
  .data.rel.ro : { *(.data.rel.ro .data.rel.ro.*) }
  .gcc_except_table : { *(.gcc_except_table .gcc_except_table.*) }
  /* Nothing refers to it, so --gc-sections would drop it, and no exception could be caught. */
  .eh_frame : { KEEP(*(.eh_frame)) }
}
