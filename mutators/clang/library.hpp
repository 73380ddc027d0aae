// Binds the functions of libclang that numoracle calls, at run time.
#pragma once

#include <clang-c/Index.h>

#include <string>

namespace numoracle::mutators::clang {

#define NUMORACLE_CLANG_FUNCTIONS(X) \
  X(createIndex)                     \
  X(disposeIndex)                    \
  X(parseTranslationUnit2)           \
  X(disposeTranslationUnit)          \
  X(getTranslationUnitCursor)        \
  X(getCString)                      \
  X(disposeString)                   \
  X(getNumDiagnostics)               \
  X(getDiagnostic)                   \
  X(disposeDiagnostic)               \
  X(getDiagnosticSeverity)           \
  X(getDiagnosticLocation)           \
  X(getDiagnosticSpelling)           \
  X(getFile)                         \
  X(File_tryGetRealPathName)         \
  X(equalLocations)                  \
  X(saveTranslationUnit)             \
  X(getFileName)                     \
  X(getFileContents)                 \
  X(getFileLocation)                 \
  X(getExpansionLocation)            \
  X(getLocationForOffset)            \
  X(Location_isInSystemHeader)       \
  X(getRange)                        \
  X(getRangeStart)                   \
  X(getRangeEnd)                     \
  X(getSkippedRanges)                \
  X(disposeSourceRangeList)          \
  X(tokenize)                        \
  X(disposeTokens)                   \
  X(getTokenKind)                    \
  X(getTokenExtent)                  \
  X(visitChildren)                   \
  X(isExpression)                    \
  X(isInvalidDeclaration)            \
  X(getCursorSpelling)               \
  X(getCursorExtent)                 \
  X(getCursorLocation)               \
  X(getCursorType)                   \
  X(getCursorReferenced)             \
  X(getCursorDefinition)             \
  X(getCursorSemanticParent)         \
  X(getSpecializedCursorTemplate)    \
  X(getNumOverloadedDecls)           \
  X(getOverloadedDecl)               \
  X(getIncludedFile)                 \
  X(getInclusions)                   \
  X(getFieldDeclBitWidth)            \
  X(getCursorBinaryOperatorKind)     \
  X(getBinaryOperatorKindSpelling)   \
  X(getCursorUnaryOperatorKind)      \
  X(getUnaryOperatorKindSpelling)    \
  X(Cursor_getNumArguments)          \
  X(Cursor_getArgument)              \
  X(Cursor_getVarDeclInitializer)    \
  X(Cursor_getOffsetOfField)         \
  X(Cursor_Evaluate)                 \
  X(EvalResult_getKind)              \
  X(EvalResult_getAsDouble)          \
  X(EvalResult_getAsLongLong)        \
  X(EvalResult_dispose)              \
  X(CXXMethod_isDefaulted)           \
  X(CXXMethod_isVirtual)             \
  X(getCursorPrintingPolicy)         \
  X(PrintingPolicy_setProperty)      \
  X(PrintingPolicy_dispose)          \
  X(getCursorPrettyPrinted)          \
  X(getCanonicalType)                \
  X(getTypeSpelling)                 \
  X(getTypeDeclaration)              \
  X(getPointeeType)                  \
  X(getArgType)                      \
  X(getArrayElementType)             \
  X(getArraySize)                    \
  X(getEnumDeclIntegerType)          \
  X(isConstQualifiedType)            \
  X(isPODType)                       \
  X(Type_getSizeOf)                  \
  X(Type_visitFields)

struct Api {
// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a name to declare.
#define NUMORACLE_DECLARE(name) decltype(&clang_##name) name = nullptr;
  NUMORACLE_CLANG_FUNCTIONS(NUMORACLE_DECLARE)
#undef NUMORACLE_DECLARE

  // These two are null in version 19, which lacks them.
  unsigned (*visitCXXBaseClasses)(CXType, CXFieldVisitor, CXClientData) = nullptr;
  long long (*getOffsetOfBase)(CXCursor derived, CXCursor base) = nullptr;

  std::string resource_folder;  // Clang's own CUDA headers are here.
};

// Throws EnvironmentError if there is no libclang.
const Api& api();

// The text of a string of libclang's, which this disposes of.
std::string take(CXString string);

}  // namespace numoracle::mutators::clang
