#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace wootz::pt2 {

// What a pickle describes, as plain data. Nothing that it names is looked up or called.
// It borrows the pickle's bytes.
class Pickle {
 public:
  using Id = size_t;  // An object that the pickle repeats has one.

  struct Object {
    // A string. For a global, and for a call of one, its module and name on two lines.
    std::string_view text;
    int64_t integer = 0;
    // Of a tuple or list; a dict's keys and values in turn; a call's arguments as one tuple, and then what
    // was put in its result. They may form a cycle.
    std::vector<Id> items;
  };

  // Reads protocol 2, which torch.save writes. Throws Error for anything else.
  explicit Pickle(std::string_view bytes);

  Id root() const { return root_; }
  size_t size() const { return objects_.size(); }
  const Object& operator[](Id id) const { return objects_[id]; }
  // Throws Error if there is none.
  Id item(Id id, size_t index) const;

 private:
  std::vector<Object> objects_;
  Id root_ = 0;
};

}  // namespace wootz::pt2
