from dashboards.board import FOLDER
from dashboards.catalog import rendered

FOLDER.mkdir(exist_ok=True)
for name, text in rendered().items():
    (FOLDER / name).write_text(text)
