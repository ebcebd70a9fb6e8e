// Reads a drawn 7 with the package from `wootz compile model.pt2 -o digits.wootz`.

#include <algorithm>
#include <iostream>
#include <string_view>
#include <vector>
#include <wootz/runtime.hpp>

namespace {

constexpr std::string_view drawing =
    "  ##### "
    "  ..### "
    "     #. "
    "  .###. "
    "  ####. "
    "   .#   "
    "   #.   "
    "  .#    ";

ptrdiff_t read_digit(wootz::Context& context) {
  std::vector<float> pixels;
  for (const char ink : drawing) pixels.push_back(ink == '#' ? 1.0F : ink == '.' ? 0.5F : 0.0F);
  const int64_t shape[] = {1, 1, 8, 8};
  const wootz_input inputs[] = {{pixels.data(), WOOTZ_FLOAT32, 4, shape, nullptr, 0}};

  const wootz_layout layout = context.output_layouts(0, inputs)[0];
  std::vector<float> logits(layout.bytes / sizeof(float));
  const wootz_output outputs[] = {{logits.data(), layout.bytes}};
  context.run(0, inputs, outputs);
  return std::max_element(logits.begin(), logits.end()) - logits.begin();
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: " << argv[0] << " digits.wootz\n";
    return 2;
  }
  try {
    wootz::Context context(wootz::Model::load(argv[1]));
    std::cout << read_digit(context) << '\n';
  } catch (const wootz::Error& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
