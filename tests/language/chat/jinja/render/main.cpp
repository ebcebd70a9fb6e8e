// Renders templates for the Python tests. Each line of the input is [source, variables] in JSON. Each line of
// the output is {"error": message}, or {"text": text, "trusted": [each span of it that is trusted]}.

#include <iostream>

#include "base/error.hpp"
#include "language/chat/jinja/json.hpp"
#include "language/chat/jinja/template.hpp"

using namespace wootz::jinja;

int main() {
  for (std::string line; std::getline(std::cin, line);) {
    const List request = parse_json(line).items();
    Dict reply;
    try {
      const Rendering rendering = Template(request[0].text().bytes()).render(request[1].dict());
      List spans;
      for (const auto& [begin, end, origin] : rendering.spans) {
        if (origin == Origin::trusted) spans.push_back(untrusted(rendering.text.substr(begin, end - begin)));
      }
      reply.set("text", untrusted(rendering.text));
      reply.set("trusted", spans);
    } catch (const wootz::Error& error) {
      reply.set("error", untrusted(error.what()));
    }
    std::cout << to_json(std::move(reply)).bytes() << '\n';
  }
}
