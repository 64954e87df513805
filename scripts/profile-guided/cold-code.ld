/* Puts the code that the compiler marked as cold after all other code. */
SECTIONS {
  .text.unlikely : { *(.text.unlikely .text.unlikely.* .text.split .text.split.*) }
} INSERT AFTER .text;
