#include "language/chat/jinja/names.hpp"

#include <map>

#include "base/error.hpp"
#include "language/chat/jinja/filters.hpp"
#include "language/chat/jinja/lexer.hpp"
#include "language/chat/jinja/printing.hpp"

namespace wootz::jinja {
namespace {

using Kind = Node::Kind;

bool is_scope(const Node& node) {
  return node.kind == Kind::scope || node.kind == Kind::macro || node.kind == Kind::capture;
}

// The first node that reads or assigns a name, in any scope.
const Node* first_mention(const Node& node, std::string_view name) {
  if ((node.kind == Kind::name || node.kind == Kind::target) && node.name() == name) return &node;
  for (const Node& child : node.children) {
    if (const Node* found = first_mention(child, name)) return found;
  }
  return nullptr;
}

class Scope {
 public:
  // `owner` is the node whose frame holds the variables.
  Scope(Node& node, Node& owner, const Scope* outer, bool in_loop)
      : node_(node), owner_(owner), outer_(outer), in_loop_(in_loop) {}

  // An inner scope sees all names of this one, even those that are assigned after it. So they come first.
  void resolve() {
    for (size_t i = 1; i < node_.children.size(); ++i) add_parameters(node_[i]);
    if (node_.kind == Kind::macro) add_macro_parameters();
    for (size_t i = 1; i < node_.children.size() && node_.kind == Kind::macro; ++i) {
      for (const Node& default_value : node_[i].children) collect(default_value, false);
    }
    for (const Node& child : node_.children) collect(child, false);
    for (Node& child : node_.children) bind(child, false);
  }

 private:
  std::optional<Slot> find(std::string_view name) const {
    int frames_up = 0;
    for (const Scope* scope = this; scope; scope = scope->outer_) {
      const auto found = scope->indices_.find(name);
      if (found != scope->indices_.end()) return Slot{frames_up, found->second};
      if (scope->outer_ && &scope->outer_->owner_ != &scope->owner_) ++frames_up;
    }
    return {};
  }

  int add(const Text& name, Variable::Start start, Slot outer = {}) {
    if (!indices_.contains(name.bytes())) {
      node_.variables.push_back({name, owner_.frame_size, start, outer});
      indices_.emplace(name.bytes(), owner_.frame_size++);
    }
    return indices_.at(name.bytes());
  }

  void add_parameters(const Node& node) {
    if (node.kind == Kind::target) {
      if (node_.kind == Kind::macro && indices_.contains(node.name())) {
        fail_at(node.line, fmt::format("the parameter `{}` is named twice", excerpt(node.name())));
      }
      add(node.value.text(), Variable::Start::undefined);
    } else if (node.kind == Kind::tuple_target) {
      for (const Node& child : node.children) add_parameters(child);
    }
  }

  // A macro takes these only if it reads them.
  void add_macro_parameters() {
    const auto add_if_read = [&](std::string_view name) {
      const Node* mention = first_mention(node_[0], name);
      if (!mention || mention->kind != Kind::name || indices_.contains(name)) return -1;
      return add(mention->value.text(), Variable::Start::undefined);
    };
    node_.caller = add_if_read("caller");
    node_.varargs = add_if_read("varargs");
    node_.kwargs = add_if_read("kwargs");
  }

  void collect(const Node& node, bool in_branch) {
    if (is_scope(node)) return;
    if (node.kind == Kind::name && !find(node.name())) {
      if (node.name() == "self") fail_at(node.line, "`self` is not supported");
      add(node.value.text(), Variable::Start::global);
    } else if (node.kind == Kind::target) {
      // A name that is sure to be assigned before this scope reads it hides the global from the start.
      const std::optional<Slot> known = find(node.name());
      using enum Variable::Start;
      add(node.value.text(), known ? outer : in_branch ? global : undefined, known.value_or(Slot()));
    } else if (node.kind == Kind::assign) {
      collect(node[1], in_branch);
      collect(node[0], in_branch);
    } else if (node.kind == Kind::print_string && node[0].kind == Kind::capture) {
      collect(node[0][2], in_branch);  // The arguments of a filter block count as read here too.
    } else {
      for (const Node& child : node.children) collect(child, in_branch || node.kind == Kind::branch);
    }
  }

  void bind(Node& node, bool in_branch) {
    switch (node.kind) {
      case Kind::macro: return Scope(node, node, this, false).resolve();
      case Kind::scope:
      case Kind::capture: return Scope(node, owner_, this, in_loop_).resolve();
      case Kind::loop: return bind_loop(node, in_branch);
      case Kind::name:
      case Kind::target: node.slot = find(node.name()).value(); break;
      case Kind::filter:
      case Kind::test: bind_builtin(node, in_branch); break;
      case Kind::break_loop:
      case Kind::continue_loop:
        if (!in_loop_) fail_at(node.line, "`break` and `continue` need a loop");
        break;
      default: break;
    }
    in_branch |= node.kind == Kind::branch || node.kind == Kind::conditional;
    for (Node& child : node.children) bind(child, in_branch);
  }

  void bind_loop(Node& loop, bool in_branch) {
    bind(loop.children[0], in_branch);
    for (size_t i = 1; i < loop.children.size(); ++i) {
      const bool is_body = i == 1;
      Scope(loop.children[i], loop.recursive ? loop : owner_, this, is_body || (in_loop_ && !loop.recursive))
          .resolve();
    }
  }

  // In a branch, an unknown one is an error only if it is reached.
  static void bind_builtin(Node& node, bool in_branch) {
    const bool is_filter = node.kind == Kind::filter;
    node.builtin = is_filter ? find_filter(node.name()) : find_test(node.name());
    if (node.builtin || in_branch) return;
    fail_at(node.line,
            fmt::format("there is no {} `{}`", is_filter ? "filter" : "test", excerpt(node.name())));
  }

  Node& node_;
  Node& owner_;
  const Scope* outer_;
  bool in_loop_;
  std::map<std::string_view, int> indices_;
};

}  // namespace

void resolve_names(Node& root) { Scope(root, root, nullptr, false).resolve(); }

}  // namespace wootz::jinja
