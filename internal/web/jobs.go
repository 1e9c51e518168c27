package web

import (
	"mime/multipart"
	"net/http"
	"slices"
	"strings"

	"github.com/tellwatt/tellwatt/internal/capture/jobs"
	"github.com/tellwatt/tellwatt/internal/domain"
)

func (s *site) jobsPage(r *http.Request) (page, error) {
	l := parseListQuery(r, rowsPerPage)
	all, err := s.hub.Jobs.List()
	all = slices.DeleteFunc(all, func(job jobs.Entry) bool { return !domain.MatchesSearch(job.Name, l.Get("search")) })
	shown := all[min(l.Offset, len(all)):min(l.Offset+l.Limit, len(all))]
	return page{"Trusted jobs", jobsSection, slowRefresh, jobsView(l, shown, len(all))}, err
}

func (s *site) addJobs(_ http.ResponseWriter, r *http.Request) (formResult, error) {
	var added int
	var rejections []string
	err := forEachFile(r, func(file *multipart.Part) error {
		switch _, err := s.hub.Jobs.Add(r.Context(), file.FileName(), file); {
		case err == nil:
			added++
		case domain.Status(err) == http.StatusUnprocessableEntity:
			rejections = append(rejections, err.Error())
		default:
			return err
		}
		return nil
	})
	status := http.StatusUnprocessableEntity
	if err != nil && added+len(rejections) > 0 {
		var text string
		status, text = domain.MapToHTTPError(s.log, err)
		rejections = append(rejections, "any further files: "+text)
	}
	if len(rejections) > 0 {
		err = domain.New(status, "%s added. Not added: %s", formatCount(added, "trusted job"), strings.Join(rejections, "; "))
	}
	return formResult{message: formatCount(added, "trusted job") + " added."}, err
}

func (s *site) removeJob(_ http.ResponseWriter, r *http.Request) (formResult, error) {
	return formResult{message: "The job is no longer trusted."}, s.hub.Jobs.Remove(r.Context(), r.PostFormValue("job"))
}
