// Strict C11, linked statically beside a program's own fmt.

#include <string.h>
#include <wootz/llm.h>
#include <wootz/wootz.h>

_Static_assert(sizeof(wootz_input) == 40 && sizeof(wootz_output) == 16 && sizeof(wootz_layout) == 24 &&
                   sizeof(wootz_axis) == 24 && sizeof(wootz_port) == 32 && sizeof(wootz_entry) == 32 &&
                   sizeof(wootz_state) == 32 && sizeof(wootz_device) == 32 &&
                   sizeof(wootz_linked_kernels) == 24 && sizeof(wootz_llm_options) == 80 &&
                   sizeof(wootz_llm_message) == 16,
               "programs that are already built depend on these sizes");

int own_fmt_calls(void);

int main(void) {
  wootz_model* model = NULL;
  return wootz_model_load("/no/such/file", &model) != WOOTZ_UNREADABLE_PACKAGE ||
         strstr(wootz_error_message(), "cannot read '/no/such/file'") == NULL || own_fmt_calls() != 1;
}
