// ask MODEL.wootz QUESTION: prints a language model's reply as it comes. See docs/guides/language-models.md.

#include <stdio.h>
#include <wootz/llm.h>

static int32_t print(void* file, const char* text, uint64_t bytes) {
  return fwrite(text, 1, bytes, file) != bytes || fflush(file) != 0;
}

int main(int argc, char** argv) {
  if (argc != 3) {
    fputs("usage: ask MODEL.wootz QUESTION\n", stderr);
    return 2;
  }
  const wootz_llm_message question = {"user", argv[2]};
  wootz_llm_options options = wootz_llm_default_options();
  options.temperature = 0;
  options.max_tokens = 64;

  wootz_llm* llm = NULL;
  wootz_status status = wootz_llm_load(argv[1], &llm);
  if (status == WOOTZ_OK) status = wootz_llm_chat(llm, &question, 1, &options, print, stdout, NULL);
  wootz_llm_release(llm);
  if (status != WOOTZ_OK) {
    fprintf(stderr, "%s\n", wootz_llm_error_message());
    return 1;
  }
  putchar('\n');
  return 0;
}
