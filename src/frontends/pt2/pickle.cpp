#include "frontends/pt2/pickle.hpp"

#include <cstring>
#include <unordered_map>
#include <utility>

#include "base/error.hpp"

namespace wootz::pt2 {
namespace {

using Id = Pickle::Id;

constexpr const char* malformed = "the pickle is not as torch.save writes it";

// The stack machine that Python's pickletools describes.
class Reader {
 public:
  Reader(std::string_view bytes, std::vector<Pickle::Object>& objects) : rest_(bytes), objects_(objects) {}

  Id read() {
    for (char opcode = take(1)[0]; opcode != '.'; opcode = take(1)[0]) step(opcode);
    return top();
  }

 private:
  void step(char opcode) {
    switch (opcode) {
      case '\x80': take(1); break;                                                        // PROTO
      case '(': marks_.push_back(stack_.size()); break;                                   // MARK
      case 'N':                                                                           // NONE
      case '\x88':                                                                        // NEWTRUE
      case '\x89':                                                                        // NEWFALSE
      case ')':                                                                           // EMPTY_TUPLE
      case ']':                                                                           // EMPTY_LIST
      case '}': push({}); break;                                                          // EMPTY_DICT
      case 'K': push({.integer = unsigned_number(1)}); break;                             // BININT1
      case 'M': push({.integer = unsigned_number(2)}); break;                             // BININT2
      case 'J': push({.integer = static_cast<int32_t>(unsigned_number(4))}); break;       // BININT
      case '\x8a': push({.integer = long_number(take(unsigned_number(1)))}); break;       // LONG1
      case 'G': push({.text = take(8)}); break;                                           // BINFLOAT
      case 'X': push({.text = take(unsigned_number(4))}); break;                          // BINUNICODE
      case 'c': push({.text = take(rest_.find('\n', rest_.find('\n') + 1) + 1)}); break;  // GLOBAL
      case '\x85': push({.items = pop(1)}); break;                                        // TUPLE1
      case '\x86': push({.items = pop(2)}); break;                                        // TUPLE2
      case '\x87': push({.items = pop(3)}); break;                                        // TUPLE3
      case 't': push({.items = pop_to_mark()}); break;                                    // TUPLE
      case 'a':                                                                           // APPEND
      case 'b': add_to_top(pop(1)); break;                                                // BUILD
      case 's': add_to_top(pop(2)); break;                                                // SETITEM
      case 'e':                                                                           // APPENDS
      case 'u': add_to_top(pop_to_mark()); break;                                         // SETITEMS
      case 'q': memo_[unsigned_number(1)] = top(); break;                                 // BINPUT
      case 'r': memo_[unsigned_number(4)] = top(); break;                                 // LONG_BINPUT
      case 'h': recall(unsigned_number(1)); break;                                        // BINGET
      case 'j': recall(unsigned_number(4)); break;                                        // LONG_BINGET
      case 'Q': break;  // BINPERSID: the ID stands for the object.
      case 'R':         // REDUCE
      case '\x81': {    // NEWOBJ
        const std::vector<Id> call = pop(2);
        push({.text = objects_[call[0]].text, .items = {call[1]}});
        break;
      }
      default: fail("{}", malformed);
    }
  }

  std::string_view take(size_t count) {
    require(count <= rest_.size(), "{}", malformed);
    return std::exchange(rest_, rest_.substr(count)).substr(0, count);
  }

  int64_t unsigned_number(size_t bytes) {
    uint32_t value = 0;
    std::memcpy(&value, take(bytes).data(), bytes);
    return value;
  }

  // -1 if it needs more than 64 bits.
  static int64_t long_number(std::string_view bytes) {
    int64_t value = bytes.empty() || (bytes.size() <= 8 && (bytes.back() & 0x80) == 0) ? 0 : -1;
    if (bytes.size() <= 8) std::memcpy(&value, bytes.data(), bytes.size());
    return value;
  }

  void push(Pickle::Object object) {
    stack_.push_back(objects_.size());
    objects_.push_back(std::move(object));
  }

  Id top() const {
    require(!stack_.empty(), "{}", malformed);
    return stack_.back();
  }

  std::vector<Id> pop(size_t count) {
    require(count <= stack_.size(), "{}", malformed);
    std::vector<Id> items(stack_.end() - static_cast<ptrdiff_t>(count), stack_.end());
    stack_.resize(stack_.size() - count);
    return items;
  }

  std::vector<Id> pop_to_mark() {
    require(!marks_.empty() && marks_.back() <= stack_.size(), "{}", malformed);
    const size_t count = stack_.size() - marks_.back();
    marks_.pop_back();
    return pop(count);
  }

  void add_to_top(const std::vector<Id>& items) {
    std::vector<Id>& all = objects_[top()].items;
    all.insert(all.end(), items.begin(), items.end());
  }

  void recall(int64_t key) {
    require(memo_.contains(key), "{}", malformed);
    stack_.push_back(memo_.at(key));
  }

  std::string_view rest_;
  std::vector<Pickle::Object>& objects_;
  std::vector<Id> stack_;
  std::vector<size_t> marks_;
  std::unordered_map<int64_t, Id> memo_;
};

}  // namespace

Pickle::Pickle(std::string_view bytes) : root_(Reader(bytes, objects_).read()) {}

Id Pickle::item(Id id, size_t index) const {
  require(index < objects_[id].items.size(), "{}", malformed);
  return objects_[id].items[index];
}

}  // namespace wootz::pt2
