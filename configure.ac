AC_INIT([clgen], [0.1.0])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall])
AM_SILENT_RULES([yes])
AC_PROG_CC
AM_PROG_AR
LT_INIT([disable-static])

PKG_CHECK_MODULES([DEPENDENCIES], [OpenCL jansson libxxhash])
PKG_CHECK_MODULES([CHECK], [check], [], [AC_MSG_WARN([without Check, "make check" cannot work])])
PKG_CHECK_MODULES([CLBLAST], [clblast], [have_clblast=yes],
  [AC_MSG_WARN([without CLBlast, the benchmark cannot time it])])
AM_CONDITIONAL([HAVE_CLBLAST], [test "$have_clblast" = yes])

AC_CHECK_PROG([HELP2MAN], [help2man], [help2man])
AM_CONDITIONAL([MAN_PAGES], [test -n "$HELP2MAN" && test "$cross_compiling" = no])

AC_CONFIG_FILES([Makefile clgen.pc])
AC_OUTPUT
