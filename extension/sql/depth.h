// Limits the depth of syntax trees, so that recursion cannot overflow a small stack.
#pragma once

#include <algorithm>

#include "core/common/fallback.h"

namespace hashagg {

// The maximum depth of a syntax tree. An operator, a call or a pair of parentheses is one level, so
// `a + b + c` has three. Traversing a tree of this depth needs at most 256 KiB of stack.
inline constexpr int kMaxDepth = 200;
// A select takes several stack frames to walk, and counts as this many levels.
inline constexpr int kSelectDepth = 3;

// Tracks the depth of a recursive descent, and throws FallbackError if it exceeds the limit.
class DepthLimiter {
 public:
  // A scope guard that adds `level_count` to the depth while a node's subtree is visited.
  class Level {
   public:
    explicit Level(DepthLimiter& limiter, int level_count = 1)
        : limiter_(limiter), outer_depth_(limiter.depth_), outer_max_depth_(limiter.max_depth_) {
      limiter.CheckDepth(limiter.depth_ + level_count);
      limiter.max_depth_ = limiter.depth_ += level_count;
    }
    Level(const Level&) = delete;
    Level& operator=(const Level&) = delete;
    ~Level() {
      limiter_.depth_ = outer_depth_;
      limiter_.max_depth_ = std::max(limiter_.max_depth_, outer_max_depth_);
    }

    // Records that the subtree so far becomes the child of a new node.
    void PushDown() { limiter_.CheckDepth(++limiter_.max_depth_); }

    // The height of the subtree visited so far.
    int height() const { return limiter_.max_depth_ - outer_depth_; }

   private:
    DepthLimiter& limiter_;
    int outer_depth_;
    int outer_max_depth_;
  };

  explicit DepthLimiter(int limit) : limit_(limit) {}

 private:
  void CheckDepth(int depth) const {
    if (depth > limit_)
      ThrowFallback(FallbackCode::kQueryTooLarge, "The query exceeds the nesting limit of ", limit_,
                    " levels.");
  }

  int limit_;
  int depth_ = 0;
  int max_depth_ = 0;
};

}  // namespace hashagg
