// Prints the embedding of a text, with one package for the tokenizer and the model.
// See docs/guides/shipping.md.

#include <stdio.h>
#include <wootz/llm.h>

enum { max_tokens = 256, max_width = 4096 };

int main(int argc, char** argv) {
  if (argc != 3) {
    fprintf(stderr, "usage: %s embedder.wootz TEXT\n", argv[0]);
    return 2;
  }

  int64_t ids[max_tokens], type_ids[max_tokens];
  uint64_t count = 0;
  wootz_llm_tokenizer* tokenizer = NULL;
  wootz_status status = wootz_llm_tokenizer_load(argv[1], &tokenizer);
  if (status == WOOTZ_OK)
    status = wootz_llm_tokenizer_encode(tokenizer, argv[2], NULL, WOOTZ_LLM_ADD_SPECIAL, max_tokens, ids,
                                        type_ids, &count);
  wootz_llm_tokenizer_release(tokenizer);
  if (status != WOOTZ_OK) {
    fprintf(stderr, "%s\n", wootz_llm_error_message());
    return 1;
  }

  const int64_t shape[] = {1, (int64_t)count};
  const wootz_input inputs[] = {{.data = ids, .dtype = WOOTZ_INT64, .rank = 2, .shape = shape},
                                {.data = type_ids, .dtype = WOOTZ_INT64, .rank = 2, .shape = shape}};
  float embedding[max_width];
  const wootz_output output = {.data = embedding, .bytes = sizeof embedding};
  wootz_layout layout = {0};

  wootz_model* model = NULL;
  wootz_context* context = NULL;
  status = wootz_model_load(argv[1], &model);
  if (status == WOOTZ_OK) status = wootz_context_create(model, &context);
  if (status == WOOTZ_OK) status = wootz_context_output_layouts(context, 0, inputs, 2, &layout, 1);
  if (status == WOOTZ_OK) status = wootz_context_run(context, 0, inputs, 2, &output, 1);
  wootz_context_release(context);
  wootz_model_release(model);
  if (status != WOOTZ_OK) {
    fprintf(stderr, "%s\n", wootz_error_message());
    return 1;
  }

  for (uint64_t i = 0; i < layout.bytes / sizeof(float); ++i) printf("%.7g\n", embedding[i]);
  return 0;
}
