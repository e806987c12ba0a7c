// The factory of every scalar function. Each returns null for arguments that it does not support,
// and may assume the number of arguments that scalar_function.cc lists for it.
#pragma once

#include "core/expressions/rows.h"

namespace hashagg {

using FunctionFactory = FunctionPtr(const CallSite& site);

// arithmetic.cc
FunctionFactory MakeAdd, MakeSubtract, MakeMultiply, MakeDivide, MakeRemainder;
FunctionFactory MakeBitAnd, MakeBitOr, MakeBitNot, MakeShift;

// casts.cc
FunctionFactory MakeCastToInteger, MakeCastToReal, MakeCastToNumeric, MakeCastToText;
FunctionFactory MakeCastToBlob, MakeNumericAffinity, MakeTextAffinity, MakePreferInteger;
FunctionFactory MakePreferReal, MakeToSummand, MakeToTextOrInteger, MakeToCondition, MakeTypeOf;

// comparisons.cc. Affinity has already been applied to the arguments.
FunctionFactory MakeEqual, MakeLess, MakeIs, MakeBetween, MakeIn, MakeNullIf, MakeMinMax;

// dates.cc
FunctionFactory MakeDate, MakeTime, MakeDateTime, MakeStrftime, MakeUnixEpoch, MakeJulianDay;

// json.cc
FunctionFactory MakeJsonExtract, MakeJsonArrow, MakeJsonType, MakeJsonArrayLength, MakeJsonValid;
FunctionFactory MakeMayBeJsonContainer, MakeToJson, MakeToJsonKey;

// like.cc
FunctionFactory MakeLike;

// logic.cc. Each condition must be an integer or NULL, as kToCondition makes it.
FunctionFactory MakeAnd, MakeAndThen, MakeOr, MakeNot, MakeIsNull, MakeCase, MakeCoalesce;

// math.cc
FunctionFactory MakeAbs, MakeSign, MakeRound, MakeFloor, MakeCeiling, MakeTruncate;

// real_math.cc
FunctionFactory MakeUnaryMath, MakeBinaryMath, MakeLogarithm;

// text.cc
FunctionFactory MakeConcatenate, MakeLength, MakeSubstring, MakeInstr, MakeChangeCase, MakeTrim;
FunctionFactory MakeReplace, MakeConcat, MakeOctetLength;

}  // namespace hashagg
