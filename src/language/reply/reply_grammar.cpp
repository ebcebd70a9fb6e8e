#include "language/reply/reply_grammar.hpp"

#include "base/error.hpp"
#include "language/chat/messages.hpp"
#include "language/grammar/gbnf.hpp"
#include "language/grammar/limits.hpp"

namespace wootz::language {
namespace {

class ReplyGrammarWriter {
 public:
  explicit ReplyGrammarWriter(const ReplyLayout& layout)
      : layout_(layout), notation_(grammar_, layout.calls ? layout.calls->quote : "") {}

  ReplyGrammars compile(const GrammarCompiler& compiler, const GenerateOptions& options) {
    using Start = ReplyLayout::Start;
    ReplyGrammars compiled;
    const Node calls = layout_.choice != ToolChoice::none ? calls_after_open() : Grammar::never;
    const Node text = layout_.has_form                     ? form(options)
                      : layout_.choice == ToolChoice::none ? text_without_calls()
                                                           : Grammar::never;
    if (layout_.choice == ToolChoice::automatic) compiled.from_call = compiler.compile(grammar_, calls);
    if (layout_.choice == ToolChoice::automatic && !layout_.has_form) return compiled;

    const Node opened_calls = calls == Grammar::never ? calls : grammar_.sequence({call_open(), calls});
    const auto answer = [&](Node before_text, Node before_call) {
      const Node opened_text = grammar_.sequence({before_text, text_open(), text});
      return grammar_.choice({layout_.choice == ToolChoice::required ? Grammar::never : opened_text,
                              grammar_.sequence({before_call, opened_calls})});
    };
    Node whole = answer(Grammar::empty, Grammar::empty);
    if (layout_.thought && (layout_.start == Start::reply || layout_.start == Start::thought)) {
      const ThoughtFormat& format = *layout_.thought;
      const Node gap = layout_.has_raw_form ? grammar_.literal(format.gap)
                       : format.gap.empty() ? Grammar::empty
                                            : notation_.space();
      const Node rest = grammar_.rule(
          grammar_.sequence({grammar_.text_without(format.close),
                             grammar_.literal(format.close + format.next_message), answer(gap, gap)}));
      whole = layout_.start == Start::thought
                  ? rest
                  : grammar_.choice({whole, grammar_.sequence({grammar_.literal(format.open), rest})});
      if (layout_.has_raw_form && layout_.start == Start::reply)
        compiled.from_thought = compiler.compile(grammar_, rest);
    }
    compiled.from_start = compiler.compile(grammar_, whole);
    return compiled;
  }

 private:
  Node pattern(std::string_view text) {
    std::vector<Node> parts;
    while (!text.empty()) {
      const size_t size = std::max<size_t>(std::min(text.find_first_of("~#"), text.size()), 1);
      parts.push_back(text[0] == '~'   ? notation_.space()
                      : text[0] == '#' ? add_regex(grammar_, "[a-zA-Z0-9]{9}")
                                       : grammar_.literal(text.substr(0, size)));
      text.remove_prefix(size);
    }
    return grammar_.sequence(parts);
  }

  Node any_of(const Patterns& patterns) {
    std::vector<Node> ways;
    for (const std::string& text : patterns) ways.push_back(pattern(text));
    return grammar_.choice(ways);
  }

  Node text_open() {
    const bool is_marked =
        layout_.thought && !layout_.thought->text_open.empty() && layout_.start != ReplyLayout::Start::text;
    return is_marked ? any_of(layout_.thought->text_open) : Grammar::empty;
  }

  Node call_open() {
    const Node open = any_of(layout_.calls->open);
    return layout_.calls->may_start_unmarked && layout_.start != ReplyLayout::Start::text
               ? grammar_.optional(open)
               : open;
  }

  Node form(const GenerateOptions& options) {
    require(options.json_schema.size() <= limits::grammar_source_bytes,
            "the schema has {} bytes, and at most {} are supported", options.json_schema.size(),
            limits::grammar_source_bytes);
    const Node node =
        !options.regex.empty() ? add_regex(grammar_, options.regex)
        : !options.grammar.empty()
            ? add_gbnf(grammar_, options.grammar)
            : add_schema(notation_, parse_json(options.json ? R"({"type": "object"})" : options.json_schema,
                                               "the schema"));
    const char* what = !options.regex.empty()     ? "regular expression"
                       : !options.grammar.empty() ? "grammar"
                                                  : "schema";
    grammar_.expect_satisfiable(node, true, fmt::format("no text of finite length satisfies the {}", what));
    return grammar_.rule(node);
  }

  Node text_without_calls() {
    const CallFormat& format = *layout_.calls;
    return grammar_.text_without(format.may_start_unmarked
                                     ? R"(", "parameters":)"
                                     : format.open[0].substr(0, format.open[0].find('~')));
  }

  Node arguments(const std::string& name, const Tool& tool) {
    const bool is_lenient = layout_.choice == ToolChoice::automatic && !tool.is_strict;
    try {
      const Node node = add_schema(notation_, tool.parameters, {layout_.calls->syntax, true, is_lenient});
      grammar_.expect_satisfiable(node, true,
                                  fmt::format("no object satisfies the parameters of the tool '{}'", name));
      return node;
    } catch (const Error& error) {
      fail("in the parameters of the tool '{}': {}", name, error.what());
    }
  }

  Node calls_after_open() {
    const CallFormat& format = *layout_.calls;
    const Node padding = format.syntax == Syntax::gemma ? Grammar::empty : notation_.space();
    const Node after_name = grammar_.rule(grammar_.sequence({any_of(format.after_name), padding}));
    std::vector<Node> tools;
    for (const auto& [name, tool] : layout_.tools)
      tools.push_back(grammar_.sequence({grammar_.literal(name), after_name, arguments(name, tool)}));
    const Node call = grammar_.rule(
        grammar_.sequence({any_of(format.before_name), grammar_.choice(tools), any_of(format.tail)}));

    const Node close = pattern(format.close);
    const Node between = format.separator.empty()
                             ? grammar_.sequence({close, notation_.space(), any_of(format.open)})
                             : pattern(format.separator);
    const Node others =
        layout_.allows_parallel_calls ? grammar_.repeat(grammar_.sequence({between, call})) : Grammar::empty;
    return grammar_.rule(grammar_.sequence({call, others, close, notation_.space()}));
  }

  const ReplyLayout& layout_;
  Grammar grammar_;
  Notation notation_;
};

}  // namespace

ReplyGrammars compile_reply(const GrammarCompiler& compiler, const ReplyLayout& layout,
                            const GenerateOptions& options) {
  // Without grammars, the calls that a model chooses to make can still be read.
  const bool is_optional = layout.choice == ToolChoice::automatic && options.parallel_tool_calls;
  if (!layout.has_form && (!layout.calls || (is_optional && !has_grammars()))) return {};
  return ReplyGrammarWriter(layout).compile(compiler, options);
}

}  // namespace wootz::language
