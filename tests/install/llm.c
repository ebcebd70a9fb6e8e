// llm_c PACKAGE GGUF: uses all of llm.h, and prints the tokens of a prompt and the text that follows it,
// twice.

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wootz/llm.h>

#define EXPECT(condition) expect(condition, __LINE__)

static void expect(int condition, int line) {
  if (condition) return;
  printf("line %d fails; the last error is: %s\n", line, wootz_llm_error_message());
  exit(1);
}

static int32_t print(void* file, const char* text, uint64_t bytes) {
  return text[bytes] != 0 || fwrite(text, 1, bytes, file) != bytes;
}

static int32_t refuse(void* calls, const char* text, uint64_t bytes) {
  (void)text, (void)bytes;
  return ++*(int*)calls;
}

static int32_t cancel(void* llm, const char* text, uint64_t bytes) {
  EXPECT(wootz_llm_tokenize(llm, text, 0, NULL, 0, &bytes) == WOOTZ_OK);
  wootz_llm_cancel(llm);
  return 0;
}

int main(int argc, char** argv) {
  EXPECT(argc == 3);
  wootz_llm* llm = NULL;
  EXPECT(wootz_llm_load("absent.wootz", &llm) == WOOTZ_UNREADABLE_PACKAGE);
  EXPECT(wootz_llm_load(argv[0], &llm) == WOOTZ_DAMAGED_PACKAGE);
  EXPECT(wootz_llm_load(argv[2], &llm) == WOOTZ_BAD_INPUT && llm == NULL);
  EXPECT(strstr(wootz_llm_error_message(), "wootz compile") != NULL);
  EXPECT(wootz_llm_set_threads(0) == WOOTZ_BAD_CALL && wootz_llm_set_threads(2) == WOOTZ_OK);
  // The package has no code for a GPU, even if the machine has one.
  const wootz_device gpu = {.name = "cuda"};
  const wootz_device any = {.name = "auto"};
  const char* device = NULL;
  const char* notice = NULL;
  EXPECT(wootz_llm_load_on_device(argv[1], &gpu, &llm) != WOOTZ_OK && llm == NULL);
  EXPECT(wootz_llm_load_on_device(argv[1], &any, &llm) == WOOTZ_OK);
  EXPECT(wootz_llm_device(llm, &device, &notice) == WOOTZ_OK);
  EXPECT(strcmp(device, "cpu") == 0 && strstr(notice, "running on the CPU") != NULL);
  wootz_llm_release(llm);
  EXPECT(wootz_llm_load_mapped(argv[1], NULL, &llm) == WOOTZ_OK);

  int32_t tokens[3] = {0, 0, -1};
  uint64_t count = 0;
  EXPECT(wootz_llm_tokenize(llm, "Once", 64, tokens, 2, &count) == WOOTZ_BAD_CALL);
  EXPECT(wootz_llm_tokenize(llm, "Once", WOOTZ_LLM_ADD_SPECIAL, tokens, 2, &count) == WOOTZ_OK);
  EXPECT(count == 5 && tokens[2] == -1);
  printf("%d %d\n", tokens[0], tokens[1]);

  wootz_llm_options options;
  EXPECT(wootz_llm_model_options(llm, &options, &notice) == WOOTZ_OK);
  EXPECT(options.temperature == 0.8 && options.top_k == 40 && notice[0] == 0);
  options = wootz_llm_default_options();
  EXPECT(options.temperature == (double)WOOTZ_LLM_UNSET);
  options.temperature = -1;
  EXPECT(wootz_llm_generate(llm, "Once", &options, print, stdout, NULL) == WOOTZ_BAD_INPUT);
  options.temperature = 0;
  options.max_tokens = 12;
  const wootz_llm_message no_role = {NULL, "Hello"};
  EXPECT(wootz_llm_chat(llm, &no_role, 1, NULL, print, stdout, NULL) == WOOTZ_BAD_CALL);
  EXPECT(wootz_llm_generate(llm, "Once", NULL, NULL, NULL, NULL) == WOOTZ_BAD_CALL);

  int calls = 0;
  EXPECT(wootz_llm_generate(llm, "Once", &options, refuse, &calls, NULL) == WOOTZ_CANCELLED && calls == 1);
  EXPECT(wootz_llm_generate(llm, "Once", &options, cancel, llm, NULL) == WOOTZ_CANCELLED);
  wootz_llm_cancel(llm);
  EXPECT(wootz_llm_generate(llm, "Twice", &options, print, stdout, NULL) == WOOTZ_CANCELLED);
  wootz_llm_cancel(llm);
  EXPECT(wootz_llm_withdraw_cancel(llm) == WOOTZ_OK);

  wootz_llm_conversation conversation = {
      .messages = "[{\"role\": \"assistant\", \"content\": \"ce\"}]",
      .tools = "[{\"name\": \"O\"}]",
      .variables = "{\"next\": \"n\"}",
      .chat_template = "{{ tools[0].name + next + messages[0].content }}{{ add_generation_prompt }}"};
  char text[7];
  EXPECT(wootz_llm_apply_chat_template(llm, &conversation, text, sizeof text, &count) == WOOTZ_OK);
  EXPECT(count == strlen("OnceTrue") && strcmp(text, "OnceTr") == 0);
  conversation.flags = WOOTZ_LLM_CONTINUE;
  EXPECT(wootz_llm_chat_json(llm, &conversation, &options, print, stdout, NULL) == WOOTZ_OK);
  conversation.messages = "[";
  EXPECT(wootz_llm_chat_json(llm, &conversation, &options, print, stdout, NULL) == WOOTZ_BAD_INPUT);

  wootz_llm_ending ending = WOOTZ_LLM_END_TOKEN;
  EXPECT(wootz_llm_generate(llm, "Once", &options, print, stdout, &ending) == WOOTZ_OK);
  EXPECT(ending == WOOTZ_LLM_MAX_TOKENS);
  wootz_llm_release(llm);
  return 0;
}
