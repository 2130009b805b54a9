"""Copy the course without its solutions: python scripts/student_edition.py FOLDER"""

import argparse
import json
import sys
from pathlib import Path

NOTEBOOKS = Path(__file__).resolve().parents[1] / "notebooks"


def without_solutions(notebook: Path) -> str:
    content = json.loads(notebook.read_text(encoding="utf-8"))
    content["cells"] = [
        cell for cell in content["cells"] if "solution" not in cell["metadata"].get("tags", [])
    ]
    return json.dumps(content, indent=1, ensure_ascii=False) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    edition = {folder / each.name: without_solutions(each) for each in NOTEBOOKS.glob("*.ipynb")}
    # A notebook that differs may hold someone's answers.
    for path, content in sorted(edition.items()):
        if path.exists() and path.read_text(encoding="utf-8") != content:
            sys.exit(f"{path} holds something else. Remove it, or name another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    for path, content in edition.items():
        path.write_text(content, encoding="utf-8")
    print(f"The student edition is in {folder}. Its start page is 00_start.ipynb.")


if __name__ == "__main__":
    main()
