// Compiles the digits model with libwootz, runs it with the runtime, and hands the result back to libwootz.

#include <cstdio>
#include <fstream>
#include <wootz/compile.hpp>
#include <wootz/jit.hpp>
#include <wootz/runtime.hpp>

namespace {

template <class Function>
void print_error(const Function& function) {
  try {
    function();
  } catch (const wootz::Error& error) {
    std::puts(error.what());
  }
}

}  // namespace

int main() try {
  wootz::compile(
      "model.pt2", "digits.wootz",
      {.targets = {"native"}, .keep_intermediate = wootz::KeepIntermediate::pipeline, .dump_dir = "dumps"});
  print_error([] { wootz::compile("model.pt2", "digits.wootz", {.targets = {"abacus"}}); });
  print_error([] { wootz::Model::load("absent.wootz"); });

  constexpr int64_t count = 360;
  std::vector<float> images(count * 64);
  std::vector<float> logits(count * 10);
  std::ifstream("images", std::ios::binary)
      .read(reinterpret_cast<char*>(images.data()), count * 64 * sizeof(float));
  const int64_t shape[] = {count, 1, 8, 8};
  const wootz_input inputs[] = {{.data = images.data(), .dtype = WOOTZ_FLOAT32, .rank = 4, .shape = shape}};
  const wootz_output outputs[] = {{.data = logits.data(), .bytes = logits.size() * sizeof(float)}};
  wootz::Context(wootz::Model::load("digits.wootz")).run(0, inputs, outputs);

  const wootz::Tensor digits = argmax(wootz::Tensor::of({count, 10}, logits), -1);
  for (const int64_t digit : digits.to_vector<int64_t>()) std::putchar(static_cast<char>('0' + digit));
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}
