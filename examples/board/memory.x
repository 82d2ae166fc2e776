/* The mps2-an386. Its 16 MB at 0x21000000 hold the settings and the heap. */
MEMORY
{
  FLASH : ORIGIN = 0x00000000, LENGTH = 4M
  RAM   : ORIGIN = 0x20000000, LENGTH = 4M
}
