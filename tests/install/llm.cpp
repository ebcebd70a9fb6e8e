// llm_cpp PACKAGE: uses all of llm.hpp, and prints a line for each result.

#include <algorithm>
#include <iostream>
#include <wootz/llm.hpp>

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const wootz::Tokenizer tokenizer(argv[1]);
  const std::vector<int32_t> ids = tokenizer.encode("Once");
  std::cout << tokenizer.decode(ids, true) << '\n';

  const char* hello = R"([{"role": "user", "content": "Hello"}])";
  const std::string turn = "<|im_start|>user\nHello";
  if (tokenizer.apply_chat_template({{"user", "Hello"}}) != turn + "<|im_end|>\n<|im_start|>assistant\n")
    return 1;
  if (tokenizer.apply_chat_template_json(hello, {.continue_final_message = true}) != turn) return 1;

  wootz::GenerateOptions cooler;
  if (cooler.temperature != 0.8 || cooler.temperature.is_given()) return 1;
  cooler.temperature /= 2;
  if (cooler.temperature != 0.4 || !cooler.temperature.is_given()) return 1;

  try {
    const wootz::LLM on_cpu(argv[1], {.gpu_layers = 1});
    return 1;
  } catch (const wootz::Error& error) {
    if (std::string_view(error.what()).find("are for a GPU") == std::string_view::npos) return 1;
  }

  wootz::LLM llm(argv[1], {.context = 64, .device = "auto", .map = true});
  if (llm.device() != "cpu" || llm.notice().empty()) return 1;  // The package has no code for a GPU.
  const std::vector<float> logits = llm.logits(ids);
  const auto last = logits.end() - tokenizer.size();
  std::cout << llm.context() << ' ' << std::max_element(last, logits.end()) - last << '\n';

  const wootz::GenerateOptions greedy = {.max_tokens = 12, .temperature = 0};
  std::stop_source source;
  const auto stop = [&](std::string_view) { source.request_stop(); };
  if (llm.generate("Once", stop, greedy, source.get_token()) != wootz::Ending::cancelled) return 1;
  // This stop comes after the last token, and must not end the next text.
  source = {};
  llm.generate("Once", stop, {.max_tokens = 1, .temperature = 0}, source.get_token());

  const auto print = [](std::string_view text) { std::cout << text; };
  if (llm.generate("Once", print, greedy) != wootz::Ending::max_tokens) return 1;
  std::cout << '\n';
  llm.chat({{"user", "Hello"}}, print, greedy);
  llm.chat_json(hello, print, greedy);
  try {
    llm.generate(std::string(64, 'a'), print);
  } catch (const wootz::Error& error) {
    std::cout << '\n' << error.what();
  }
}
