// The input is a line of JSON with the variables, and then a template.

#include "fuzz/target.hpp"
#include "language/chat/jinja/json.hpp"
#include "language/chat/jinja/template.hpp"

void wootz::fuzz::read_input(const Bytes& input) {
  const std::string_view json = input.text().substr(0, input.text().find('\n'));
  const std::string_view source = input.text().substr(json.size());
  jinja::Dict variables = jinja::parse_json(json).dict();
  // No escape gives this byte, so a template can get it only from the data.
  constexpr char mark = '\xfe';
  variables.set("s", jinja::untrusted(std::string("a,") + mark + " b"));

  const jinja::Rendering rendering =
      jinja::Template(source).render(variables, {.steps = 0, .memory_bytes = 1 << 24});
  size_t covered = 0;
  for (const auto& [begin, end, origin] : rendering.spans) {
    expect(begin == covered && begin < end, "the spans are not in order");
    covered = end;
    const bool is_marked = rendering.text.substr(begin, end - begin).find(mark) != std::string::npos;
    expect(!is_marked || origin == jinja::Origin::untrusted || source.find(mark) != source.npos,
           "data became trusted");
  }
  expect(covered == rendering.text.size(), "the spans do not cover the text");
}
