# Appends to the variable `out` a C array called `name`, which holds a file and then a NUL.
# Bytes, because ISO C promises string literals of only 4095 characters.
function(embed_text out name path)
    file(READ ${path} hex HEX)
    string(REGEX REPLACE "(..)" "0x\\1," bytes "${hex}")
    set(${out} "${${out}}static const unsigned char ${name}[] = {${bytes}0};\n" PARENT_SCOPE)
endfunction()
