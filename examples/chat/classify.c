// classify MODEL.wootz TEXT...: says whether each text is positive or negative.
// See docs/guides/language-models.md.

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wootz/llm.h>

static int32_t print(void* texts, const wootz_llm_reply* reply) {
  return printf("%s\t%s\n", reply->text, ((char**)texts)[reply->index]) < 0;
}

static char* prompt_for(const char* text) {
  const char format[] =
      "Review: I loved it.\nSentiment: positive\n\nReview: A waste of time.\nSentiment: negative\n\n"
      "Review: %s\nSentiment:";
  const size_t size = sizeof format + strlen(text);
  char* prompt = malloc(size);
  if (prompt == NULL) abort();
  snprintf(prompt, size, format, text);
  return prompt;
}

int main(int argc, char** argv) {
  if (argc < 3) {
    fputs("usage: classify MODEL.wootz TEXT...\n", stderr);
    return 2;
  }
  char** texts = argv + 2;
  const size_t count = (size_t)argc - 2;
  char** prompts = calloc(count, sizeof *prompts);
  if (prompts == NULL) abort();
  for (size_t i = 0; i < count; ++i) prompts[i] = prompt_for(texts[i]);

  // The prompts run together, and the start that they share is computed once.
  wootz_llm_options options = wootz_llm_default_options();
  options.temperature = 0;
  const wootz_llm_request request = {.prompts = (const char* const*)prompts,
                                     .count = count,
                                     .options = &options,
                                     .regex = " (positive|negative)"};
  wootz_llm* llm = NULL;
  wootz_status status = wootz_llm_load(argv[1], &llm);
  if (status == WOOTZ_OK) status = wootz_llm_complete(llm, &request, print, texts);
  if (status != WOOTZ_OK) fprintf(stderr, "%s\n", wootz_llm_error_message());

  wootz_llm_release(llm);
  for (size_t i = 0; i < count; ++i) free(prompts[i]);
  free((void*)prompts);
  return status != WOOTZ_OK;
}
