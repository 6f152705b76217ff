"""The colours that fd uses when LS_COLORS is not set.

They are the output of `vivid -m 8-bit generate molokai`, grouped by colour, less what fd does not
colour. That is vivid 0.8.0, copyright 2018-2022 David Peter, under the MIT licence or Apache 2.0.
"""

_BY_KEY = (
    b"bd=38;5;81;48;5;236 cd=38;5;203;48;5;236 di=38;5;81 ex=1;38;5;203 fi=0 ln=38;5;203 mh=0 no=0 "
    b"or=38;5;16;48;5;203 pi=38;5;16;48;5;81 so=38;5;16;48;5;203 st=0 tw=0"
)
_ENDINGS = {
    b"38;5;149": (
        b".bib .bst .cfg .clang-format .cmake.in .cmake .conf .config .desktop .dox .fdignore .flake8 "
        b".gemspec .gitattributes .gitconfig .gitignore .gitmodules .hgrc .ignore .ini .json .kdevelop .make"
        b" .nix .pro .rgignore .tml .toml .ui .xmp .yaml .yml CMakeLists.txt CODEOWNERS Dockerfile Doxyfile "
        b"MANIFEST.in Makefile.am Makefile SConscript SConstruct configure.ac configure hgrc passwd "
        b"requirements.txt setup.py shadow"
    ),
    b"38;5;16;48;5;186": (
        b"CONTRIBUTORS.md CONTRIBUTORS.txt CONTRIBUTORS INSTALL.md INSTALL.txt INSTALL README.md README.txt "
        b"README"
    ),
    b"38;5;185": b".csv .htm .html .markdown .md .mdown .rst .shtml .txt .xhtml",
    b"38;5;186": (
        b".doc .docx .epub .ics .kex .odp .ods .odt .pdf .pps .ppt .pptx .ps .rtf .sxi .sxw .travis.yml .xlr"
        b" .xls .xlsx appveyor.yml"
    ),
    b"38;5;208": (
        b".aif .avi .bmp .eps .flac .flv .fnt .fon .gif .h264 .ico .jpeg .jpg .m4a .m4v .mid .mkv .mov .mp3 "
        b".mp4 .mpeg .mpg .ogg .otf .pbm .pgm .png .ppm .psd .rm .svg .swf .tif .tiff .ttf .vob .wav "
        b".wma .wmv .xcf"
    ),
    b"38;5;243": (
        b".DS_Store .aux .bak .bbl .bc .bcf .blg .cache .class .dyn_hi .dyn_o "
        b".fdb_latexmk .fls .git .hi .idx .ilg .ind .la .lo .localized .lock .log .o .orig .out .pid .pyc "
        b".rlib .scons_opt .sconsign.dblite .sty .swp .synctex.gz .tmp .toc CMakeCache.txt "
        b"Makefile.in package-lock.json ~"
    ),
    b"38;5;249": b"COPYING COPYRIGHT LICENSE-APACHE LICENSE-MIT LICENSE",
    b"38;5;48": (
        b".applescript .as .asa .awk .bash .bsh .c++ .c .cabal .cc .cgi .clj .cp .cpp .cr .cs .csx .cxx .d "
        b".dart .def .di .diff .dot .dpr .el .elm .epp .erl .ex .exs .fish .fs .fsi .fsx .go .gradle .groovy"
        b" .gv .gvy .h++ .h .hh .hpp .hs .htc .hxx .inc .inl .ipp .ipynb .java .jl .js .kt .kts .less .lisp "
        b".ll .ltx .lua .m .matlab .mir .ml .mli .mn .nb .p .pas .patch .php .pl .pm .pod .pp .ps1 .psd1 "
        b".psm1 .purs .py .r .rb .rs .sbt .scala .sh .sql .swift .t .tcl .td .tex .ts .tsx .vb .vim .zsh css"
    ),
    b"1": b"TODO.md TODO.txt TODO",
    b"1;38;5;203": b".a .bat .com .dll .exe .ko .so",
    b"4;38;5;203": (
        b".7z .apk .arj .bag .bin .bz2 .bz .deb .dmg .gz .img .iso .jar .pkg .rar .rpm .tar .tbz2 .tbz .tgz "
        b".toast .vcd .xz .z .zip"
    ),
}


def default_colors() -> bytes:
    """As a value of LS_COLORS. Longer endings come later, and so outweigh shorter ones."""
    entries = [
        (len(one), b"*%s=%s" % (one, codes)) for codes, some in _ENDINGS.items() for one in some.split()
    ]
    return b":".join([*_BY_KEY.split(), *[entry for _, entry in sorted(entries)]])
