#pragma once

#include "compiler/ir/provenance.hpp"

namespace wootz::ir::text {

// Spells origins, and the table that they refer to. A large set of sources that several origins have in
// common gets a name in the table, so that time and text stay linear in the size of the provenance.
class SourcePrinter {
 public:
  // `uses` has an entry for each time that spell() will be called.
  SourcePrinter(const Provenance& provenance, const std::vector<Origin>& uses);

  // "#7, #3, @0", with the main source first.
  std::string spell(Origin origin) const;
  // The "sources" block, or nothing if there are none.
  std::string table() const;

 private:
  struct Set {
    std::vector<SourceId> few;  // All its sources, or none if they are many.
    size_t user = 0;            // The one list that it is written out in, unless it is shared.
    bool shared = false;
    std::optional<uint32_t> name;
  };

  const Set& operator[](Origin origin) const { return sets_[static_cast<size_t>(origin)]; }
  void find_small_sets();
  void name_shared_sets(const std::vector<Origin>& uses);
  std::string items(std::vector<Origin> pending, std::optional<SourceId> first) const;

  const Provenance& provenance_;
  std::vector<Set> sets_;
};

}  // namespace wootz::ir::text
