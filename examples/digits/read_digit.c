// Reads a drawn 7 with the package from `wootz compile model.pt2 -o digits.wootz`.

#include <stdio.h>
#include <wootz/wootz.h>

// clang-format off
static const char drawing[] = "  ##### "
                              "  ..### "
                              "     #. "
                              "  .###. "
                              "  ####. "
                              "   .#   "
                              "   #.   "
                              "  .#    ";
// clang-format on

int main(int argc, char** argv) {
  if (argc != 2) {
    fprintf(stderr, "usage: %s digits.wootz\n", argv[0]);
    return 2;
  }

  float pixels[64];
  for (int i = 0; i < 64; ++i) pixels[i] = drawing[i] == '#' ? 1.0F : drawing[i] == '.' ? 0.5F : 0.0F;
  const int64_t shape[] = {1, 1, 8, 8};
  const wootz_input image = {.data = pixels, .dtype = WOOTZ_FLOAT32, .rank = 4, .shape = shape};
  float logits[10];
  const wootz_output output = {.data = logits, .bytes = sizeof logits};

  wootz_model* model = NULL;
  wootz_context* context = NULL;
  wootz_status status = wootz_model_load(argv[1], &model);
  if (status == WOOTZ_OK) status = wootz_context_create(model, &context);
  if (status == WOOTZ_OK) status = wootz_context_run(context, 0, &image, 1, &output, 1);
  wootz_context_release(context);
  wootz_model_release(model);
  if (status != WOOTZ_OK) {
    fprintf(stderr, "%s\n", wootz_error_message());
    return 1;
  }

  int digit = 0;
  for (int i = 1; i < 10; ++i) {
    if (logits[i] > logits[digit]) digit = i;
  }
  printf("%d\n", digit);
  return 0;
}
