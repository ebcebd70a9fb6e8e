// llm_cpp PACKAGE: uses all of llm.hpp, and prints a line for each result.

#include <algorithm>
#include <future>
#include <iostream>
#include <wootz/llm.hpp>

namespace {

bool gives_whole_replies(wootz::LLM& llm) {
  const wootz::GenerateOptions options = {.max_tokens = 12, .seed = 1, .logprobs = 0, .n = 2};
  std::vector<wootz::Reply> parts(4);
  auto alone = std::async(std::launch::async, [&] { return llm.generate("Twice", options); });
  const std::vector<wootz::Reply> replies =
      llm.generate_many({"Once", "Twice"}, options, [&](const auto& part) { parts[part.choice] += part; });
  const std::vector<wootz::Reply> twice = alone.get();
  for (size_t i = 0; i < 4; ++i) {
    const wootz::Reply& reply = replies.at(i);
    if (reply.text != parts[i].text || (reply.text == twice.at(i % 2).text) != (i >= 2)) return false;
    if (reply.logprobs.size() != 12 || reply.usage.completion_tokens != 12) return false;
    if (finish_reason(reply.ending.value_or(wootz::Ending::cancelled)) != "length") return false;
  }

  std::stop_source source;
  const auto stop = [&](const wootz::Reply&) { source.request_stop(); };
  const wootz::Reply stopped = llm.chat({{"user", "Hello"}}, options, stop, source.get_token()).front();
  if (stopped.ending != wootz::Ending::cancelled || stopped.logprobs.size() != 1) return false;
  try {
    llm.generate("Once", [](auto) {}, options);
  } catch (const wootz::Error& error) {
    return std::string_view(error.what()).starts_with("n is 2");
  }
  return false;
}

bool follows_forms_and_calls_tools(const char* path) {
  wootz::LLM llm(path, {.context = 256, .cache_tokens = 512, .draft = path});
  // The biases make the model write a thought and then its end token, as far as a grammar lets it. The token
  // of a byte is 3 more than it.
  wootz::GenerateOptions options = {.frequency_penalty = 10000, .logit_bias = {{2, 100}}};
  for (double bias = 2000; const char letter : std::string_view("xy</think>"))
    options.logit_bias[letter + 3] = bias -= 100;
  options.chat.chat_template =
      "{% for m in messages %}{{ m.content }}{% for c in m.tool_calls or [] %}<tool_call>"
      "{{ {'name': c.function.name, 'arguments': c.function.arguments} | tojson }}</tool_call>"
      "{% endfor %}{% endfor %}{% if add_generation_prompt %}<think>{% endif %}";
  options.json_schema = R"({"const": 7})";
  const wootz::Reply seven = llm.chat({{"user", "Hello"}}, options).at(0);
  if (seven.reasoning != "xy" || seven.text != "7" || seven.usage.reasoning_tokens != 10) return false;

  options.json_schema = {};
  options.chat.tools = R"([{"name": "f"}])";
  options.tool_name = "f";
  const wootz::Reply call = llm.chat({{"user", "Hello"}}, options).at(0);
  if (call.ending != wootz::Ending::tool_calls || call.tool_calls.at(0).name != "f") return false;
  std::string lines;
  llm.chat({{"user", "Hello"}}, [&](std::string_view text) { lines += text; }, options);
  return lines.find(R"("function": {"name": "f", "arguments": "{)") != std::string::npos;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const wootz::Tokenizer tokenizer(argv[1]);
  const std::vector<int32_t> ids = tokenizer.encode("Once");
  std::cout << tokenizer.decode(ids, true) << '\n';

  try {
    tokenizer.encode_pair("Once", "twice");
    return 1;
  } catch (const wootz::Error& error) {
    if (std::string_view(error.what()).find("pair of texts") == std::string_view::npos) return 1;
  }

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

  if (!gives_whole_replies(llm) || !follows_forms_and_calls_tools(argv[1]) ||
      llm.generate("Once", {.max_tokens = 0}).at(0).ending != wootz::Ending::max_tokens)
    return 1;

  const auto print = [](const auto& text) { std::cout << text; };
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
