#pragma once

#include "compiler/cpu/kernels/scalar_ops.hpp"

// A function of a 16-bit float has few enough arguments to be looked up. The table holds what the function
// itself gives, so no result depends on whether one is used.
namespace wootz::kernels {

template <class From, class To>
class Table {
 public:
  // Threads that arrive together all write the same entries, so none has to wait for another.
  template <class Function>
  WOOTZ_INLINE void fill_once(Function function) {
    if (__builtin_expect(__atomic_load_n(&filled_, __ATOMIC_ACQUIRE), true)) return;
    for (int first = 0; first < size; first += lanes) {
      const Vec<From> arguments{counting<u16>(EachLane{}) + static_cast<u16>(first)};
      store(entries_ + first, function(arguments), All{});
    }
    __atomic_store_n(&filled_, true, __ATOMIC_RELEASE);
  }

  WOOTZ_INLINE Vec<To> operator()(Vec<From> arguments) const {
    // Four arguments leave the vector at a time, which is quicker than one by one.
    struct Words {
      u64 at[lanes / 4];
    };
    auto words = bit_cast<Words>(arguments.raw);
#pragma GCC unroll 4
    for (u64& word : words.at) asm("" : "+r"(word));
    return detail::load_each<To>(All{}, [&](int lane) WOOTZ_INLINE_LAMBDA {
      return entries_ + (words.at[lane / 4] >> lane % 4 * 16 & 0xffff);
    });
  }

 private:
  static constexpr int size = 1 << 16;
  To entries_[size];
  bool filled_;
};

// Something to call in place of `function`, which depends on its argument alone. Each lambda has its own
// table.
template <class From, class To, class Function>
WOOTZ_INLINE auto tabulated(Function function) {
  if constexpr (lanes > 8) {
    return function;  // A look-up takes a cycle for each lane, which leaves little to gain.
  } else {
    static Table<From, To> table;
    table.fill_once(function);
    return [](Vec<From> arguments) WOOTZ_INLINE_LAMBDA { return table(arguments); };
  }
}

}  // namespace wootz::kernels
