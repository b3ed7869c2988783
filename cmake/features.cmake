# The optional libraries. Each LOCKSTEP_WITH_X is on if its library is found, and is a macro in C.
set(LOCKSTEP_FEATURES sqlite)

macro(lockstep_feature name word prefix module)
    pkg_check_modules(${prefix} IMPORTED_TARGET ${module})
    option(LOCKSTEP_WITH_${name} "Build in ${word}; needs ${module}" ${${prefix}_FOUND})
    if(LOCKSTEP_WITH_${name})
        if(NOT ${prefix}_FOUND)
            message(FATAL_ERROR "LOCKSTEP_WITH_${name} needs ${module}: install it, or set it OFF")
        endif()
        add_compile_definitions(LOCKSTEP_WITH_${name})
        set(${name}_LIBRARY PkgConfig::${prefix})
        string(APPEND LOCKSTEP_FEATURES " ${word}")
    endif()
endmacro()

lockstep_feature(POSTGRES postgresql LIBPQ libpq>=14)
lockstep_feature(SERVER serve MICROHTTPD libmicrohttpd>=0.9.71)
lockstep_feature(CURL alert_url LIBCURL libcurl>=7.66)
lockstep_feature(CHANNELS channels LIBZSTD "libzstd>=1.4;libcurl>=7.66")

if(LOCKSTEP_TESTS AND NOT LOCKSTEP_WITH_POSTGRES)
    message(FATAL_ERROR "LOCKSTEP_TESTS needs LOCKSTEP_WITH_POSTGRES")
endif()
