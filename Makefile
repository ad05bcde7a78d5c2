# Needs only make and python3. uv finds or downloads the Python that .python-version names.
BIN := .venv/bin
INSTALLED := .venv/.installed
# Tests run in one process for each core, so each process gets one BLAS thread.
ONE_THREAD := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1
# loadscope keeps the cells of a notebook in one process, in order.
PARALLEL := --numprocesses auto --dist loadscope

.PHONY: book install notebooks pdf test test-book test-binder test-newest test-peers lint labs \
	grade benchmark requirements clean
.DELETE_ON_ERROR:

book: $(INSTALLED)
	rm -rf _build/html
	$(BIN)/jupyter-book build . --warningiserror --keep-going

install: $(INSTALLED)

# The chapters as they read best in JupyterLab. Sliders move only in a trusted notebook.
notebooks: book
	$(BIN)/python -m book._ext.reading_copies
	$(BIN)/jupyter trust _build/notebooks/*.ipynb _build/notebooks/*/*.ipynb

# Needs XeLaTeX. On Debian: apt-get install texlive-xetex texlive-fonts-recommended latexmk \
#   fonts-freefont-otf fonts-dejavu-core xindy lmodern tex-gyre
pdf: $(INSTALLED)
	rm -rf _build/latex
	$(BIN)/jupyter-book build . --builder latex --warningiserror --keep-going
	$(MAKE) --directory _build/latex LATEXMKOPTS="-silent -halt-on-error"
	cp _build/latex/book.pdf _build/book.pdf

# Opens what `make book` built in Chromium, which must be on PATH, and a chapter in JupyterLab.
test-book: $(INSTALLED)
	$(BIN)/pytest tests/browser --numprocesses auto --dist loadgroup

# Replays Binder's image build without Docker. It reuses the notebook outputs of `make book`.
test-binder: $(INSTALLED)
	$(BIN)/pytest tests/binder

test: lint
	$(ONE_THREAD) $(BIN)/pytest --nbval-lax $(PARALLEL)

# The next two targets each create an environment in _build, with unpinned libraries.
CREATE_ENVIRONMENT = $(BIN)/uv venv --quiet --clear _build/$@
# cvxpy requires OSQP and QDLDL, which have no wheels for Python 3.15. The tests do not use OSQP.
# cvxpy imports QDLDL, so `make test-newest` compiles it, and needs a C++ compiler.
INSTALL_PACKAGE = echo osqp | $(BIN)/uv pip install --quiet --python _build/$@ --excludes - \
	--editable . --group package-tests
# Another numba would overwrite the compiled code that is kept beside the source.
RUN_PYTEST = $(ONE_THREAD) NUMBA_CACHE_DIR="$(CURDIR)/_build/$@/numba" _build/$@/bin/pytest $(PARALLEL)

test-newest: $(INSTALLED)
	$(CREATE_ENVIRONMENT) --python 3.15
	$(INSTALL_PACKAGE)
	NUMBA_BOUNDSCHECK=1 $(RUN_PYTEST) README.md cstext tests --ignore tests/book --ignore tests/test_packaging.py

test-peers: $(INSTALLED)
	$(CREATE_ENVIRONMENT)
	$(INSTALL_PACKAGE) --group peers
	$(RUN_PYTEST) tests/peers tests/contract tests/persistence

lint: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

labs: $(INSTALLED)
	$(BIN)/python -m book.labs build

# Runs the students' code: make grade LAB=1 SUBMISSIONS=directory
grade: $(INSTALLED)
	$(BIN)/python -m book.labs grade "$(LAB)" "$(or $(SUBMISSIONS),$(error Set SUBMISSIONS to a directory))"

benchmark: $(INSTALLED)
	$(BIN)/uv pip install --python .venv --requirement benchmarks/requirements.txt
	$(BIN)/python -m benchmarks

# Pins what pyproject.toml asks for, on every platform, at the latest compatible releases.
requirements: $(INSTALLED)
	echo "-e .[book,test]" | $(BIN)/uv pip compile - --quiet --upgrade --universal --python-version 3.14 \
		--no-annotate --custom-compile-command "make requirements" --output-file requirements.txt

# _build/notebooks is kept, because readers edit and save notebooks there.
clean:
	find . -maxdepth 2 -path './_build/*' ! -name notebooks -exec rm -rf {} +
	rm -rf .mypy_cache .pytest_cache .ruff_cache
	find * -name __pycache__ -prune -exec rm -rf {} +

$(INSTALLED): requirements.txt pyproject.toml .venv/pyvenv.cfg
	$(BIN)/uv pip install --python .venv --only-binary :all: --requirement requirements.txt
	touch $@

BOOTSTRAP := _build/bootstrap
UV_PIN = $(shell grep '^uv==' requirements.txt)

# python3 runs outside the project, where pyenv does not require it to match .python-version.
.venv/pyvenv.cfg: .python-version
	cd / && python3 -m venv --clear "$(CURDIR)/$(BOOTSTRAP)"
	$(BOOTSTRAP)/bin/python -m pip install --quiet $(UV_PIN)
	$(BOOTSTRAP)/bin/uv venv --clear --force --seed .venv
	$(BOOTSTRAP)/bin/uv pip install --python .venv $(UV_PIN)
