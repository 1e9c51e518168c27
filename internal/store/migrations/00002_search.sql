-- A search of the history reads only this index, since parsing each run's document is ten times slower.

-- +goose Up
ALTER TABLE runs ADD COLUMN job_name TEXT AS (coalesce(nullif(job, ''), doc ->> '$.header.host_job.name', ''));
ALTER TABLE runs ADD COLUMN keywords TEXT AS (concat_ws(' ', id, job_name, doc ->> 'order'));
CREATE INDEX runs_by_keywords ON runs (started, machine, job_name, keywords);
