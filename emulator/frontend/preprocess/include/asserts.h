// Read where a source first includes the toolkit. Unless they are emptied here, the two
// assertions are calls of the language.
#undef assert
#undef ascendc_assert
#if defined(NDEBUG) || (defined(ASCENDC_DUMP) && ASCENDC_DUMP == 0)
#define assert(...)
#define ascendc_assert(...)
#endif
