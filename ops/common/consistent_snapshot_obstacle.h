#include "ops/common/consistent_snapshot.h"
