// Every later release must pass this program, with format1.wootz, and with neither of them changed.

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wootz/wootz.h>

#define EXPECT(condition) expect(condition, __LINE__)

static void expect(int condition, int line) {
  if (condition) return;
  fprintf(stderr, "line %d fails; the last error was: %s\n", line, wootz_error_message());
  exit(1);
}

// Programs that are already built have these in them.
_Static_assert(WOOTZ_OK == 0 && WOOTZ_BAD_INPUT == 2 && WOOTZ_CHECK_FAILED == 3, "statuses");
_Static_assert(WOOTZ_INT64 == 5 && WOOTZ_FLOAT32 == 8, "dtypes");
_Static_assert(sizeof(wootz_input) == 40 && sizeof(wootz_output) == 16 && sizeof(wootz_layout) == 24,
               "tensors");
_Static_assert(sizeof(wootz_entry) == 32 && sizeof(wootz_port) == 32 && sizeof(wootz_axis) == 24, "lists");

int main(int argc, char** argv) {
  wootz_model* model = NULL;
  EXPECT(argc == 2 && wootz_model_load(argv[1], &model) == WOOTZ_OK);
  const wootz_entry* entries = NULL;
  uint32_t count = 0;
  uint32_t add = 0;
  uint32_t scale = 0;
  uint32_t tour = 0;
  uint32_t calls = 0;
  EXPECT(wootz_model_entries(model, &entries, &count) == WOOTZ_OK && count == 3);
  EXPECT(wootz_model_find_entry(model, "add", &add) == WOOTZ_OK);
  EXPECT(wootz_model_find_entry(model, "scale", &scale) == WOOTZ_OK);
  EXPECT(wootz_model_find_entry(model, "tour", &tour) == WOOTZ_OK);
  EXPECT(wootz_model_find_state(model, "calls", &calls) == WOOTZ_OK);
  EXPECT(strcmp(entries[add].inputs[0].name, "ids") == 0 && entries[add].inputs[0].axes[0].max == 8);

  wootz_context* context = NULL;
  EXPECT(wootz_context_create(model, &context) == WOOTZ_OK);
  wootz_model_release(model);

  int64_t ids[9] = {3, 1};
  int64_t length = 2;
  float factor = 2;
  float result[27] = {0};
  const wootz_input ids_input = {ids, WOOTZ_INT64, 1, &length, NULL, 0};
  const wootz_input factor_input = {&factor, WOOTZ_FLOAT32, 0, NULL, NULL, 0};
  const wootz_output output = {result, sizeof result};

  EXPECT(wootz_context_run(context, add, &ids_input, 1, &output, 1) == WOOTZ_OK);
  EXPECT(result[0] == 9 && result[2] == 11 && result[3] == 3 && result[5] == 5);
  EXPECT(wootz_context_run(context, scale, &factor_input, 1, &output, 1) == WOOTZ_OK);
  EXPECT(result[0] == 224 && result[1] == 428 && result[2] == 632);
  int64_t made = 0;
  EXPECT(wootz_context_read_state(context, calls, 0, &made, sizeof made) == WOOTZ_OK && made == 1);

  ids[1] = 77;
  EXPECT(wootz_context_run(context, add, &ids_input, 1, &output, 1) == WOOTZ_CHECK_FAILED);
  EXPECT(strstr(wootz_error_message(), "77") != NULL);
  length = 9;
  EXPECT(wootz_context_run(context, add, &ids_input, 1, &output, 1) == WOOTZ_BAD_INPUT);
  factor = -1.5F;
  EXPECT(wootz_context_run(context, scale, &factor_input, 1, &output, 1) == WOOTZ_CHECK_FAILED);
  EXPECT(strstr(wootz_error_message(), "-1.5") != NULL);

  factor = 1;
  EXPECT(wootz_context_reset_state(context) == WOOTZ_OK);
  EXPECT(wootz_context_run(context, scale, &factor_input, 1, &output, 1) == WOOTZ_OK);
  EXPECT(result[0] == 100 && result[1] == 200 && result[2] == 300);

  // Two columns are positive. Each of their 48 rows is the sum of x times their own element, doubled thrice.
  const float x[64] = {1, 4, -2};
  length = 64;
  const wootz_input x_input = {x, WOOTZ_FLOAT32, 1, &length, NULL, 0};
  EXPECT(wootz_context_run(context, tour, &x_input, 1, &output, 1) == WOOTZ_OK);
  EXPECT(result[0] == 48 * 3 * (1 + 4) * 8);
  wootz_context_release(context);
  return 0;
}
